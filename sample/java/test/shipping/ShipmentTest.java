package shipping;

/** Uses `assert` instead of JUnit, so that the sample needs only a JDK. */
public class ShipmentTest {
    public static void main(String[] arguments) {
        Shipment shipment = new Shipment();
        assert !shipment.hasParcels();
        shipment.addParcel(500);
        assert shipment.hasParcels() && shipment.isFree();
        shipment.addParcel(1);
        assert shipment.getTotalGrams() == 501 && !shipment.isFree();
    }
}
