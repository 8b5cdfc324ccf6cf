const DEFAULT_ITEM = { count: 1 };

export function getTotalCents(items) {
  var totalCents = 0;
  for (let i = 0; i < items.length; i++) {
    const item = items[i];
    totalCents += item.cents * item.count;
  }
  return totalCents;
}

export function getDiscountPercent(customer) {
  if (customer && customer.isMember) {
    return 10;
  }
  return 0;
}

export function addDefaults(item) {
  return Object.assign({}, DEFAULT_ITEM, item);
}
