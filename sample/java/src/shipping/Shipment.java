package shipping;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The parcels that are sent to one address. */
public class Shipment {
    private final static int FREE_GRAMS = 500;

    private final List<Integer> parcelGrams = new ArrayList<Integer>();

    public void addParcel(int grams) {
        parcelGrams.add(grams);
    }

    public boolean hasParcels() {
        return parcelGrams.size() > 0;
    }

    public int getTotalGrams() {
        int total_grams = 0;
        for (int grams : parcelGrams) {
            total_grams += grams;
        }
        return total_grams;
    }

    public boolean isFree() {
        if (getTotalGrams() <= FREE_GRAMS) {
            return true;
        } else {
            return false;
        }
    }
}
