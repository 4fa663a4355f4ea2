workflow: shop.order
tests:
  - name: is paid at the third attempt, approved and shipped
    input: &order {lines: [{sku: rope, quantity: 2}, {sku: anchor, quantity: 1}]}
    events:
      - {after: P2D, type: com.example.approved, data: {by: ada}}
    expect:
      output: {payment: paid-12300, approved_by: ada, parcels: [2-rope, 1-anchor]}
      calls: {shop.charge: 3, shop.pack: 2, shop.release: 0}
      elapsed: P2D

  - name: releases the stock when ten retries have failed
    input: *order
    mocks:
      shop.charge: [{error: {detail: the provider is down, status: 503}}]
    expect:
      error: {status: 503}
      calls: {shop.charge: 11, shop.release: 1, shop.refund: 0}
      elapsed: 1023s

  - name: refunds an order that nobody approves
    input: *order
    expect:
      error: {type: timeout}
      calls: {shop.refund: [paid-12300], shop.release: 1, shop.pack: 0}

  - name: refunds an order that is cancelled
    input: *order
    actions:
      - {after: PT30M, action: cancel}
    expect:
      status: cancelled
      labels: {stage: cooling-off}
      calls: {shop.refund: 1, shop.release: 1}
