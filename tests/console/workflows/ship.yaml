document: {dsl: '1.0.3', namespace: shop, name: ship, version: '1.0.0', title: Ship an order}
do:
  - dispatch: {call: shop.ship}
