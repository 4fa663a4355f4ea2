document: {dsl: '1.0.3', namespace: shop, name: notify, version: '1.0.0', title: Tell the customer}
do:
  - tell:
      call: shop.notify
      with: {order: '${ .order }', message: '${ "Your order is on its way: \(.tracking)" }'}
