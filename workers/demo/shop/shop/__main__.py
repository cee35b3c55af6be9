from shop.prices import discounted

print("Green tea", discounted(999, 10), "cents")
