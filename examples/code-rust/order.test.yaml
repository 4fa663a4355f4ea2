workflow: shop.order
tests:
  - name: is paid at the third attempt, approved, and shipped line by line
    input: &order {sku: rope, lines: [{to: Oslo, quantity: 2}, {to: Bergen, quantity: 1}]}
    events:
      - {after: P2D, type: com.example.approved, data: {by: ops}}
    expect:
      output: {payment: pay-1500, parcels: [2 to Oslo, 1 to Bergen]}
      calls: {shop.reserve: 1, shop.charge: 3, shop.release: 0, shop.pack: 2}
      labels: {approver: ops}
      elapsed: P2D

  - name: releases the stock when ten retries have failed
    input: *order
    mocks:
      shop.charge: [{error: {detail: the provider is down, status: 503}}]
    expect:
      error: {status: 503}
      calls: {shop.charge: 11, shop.release: 1, shop.refund: 0, shop.pack: 0}
      elapsed: 1023s

  - name: refunds and releases when nobody approves within a week
    input: *order
    expect:
      error: {type: timeout}
      calls: {shop.refund: 1, shop.release: 1, shop.pack: 0}

  - name: refunds and releases when it is cancelled
    input: *order
    actions:
      - {after: P1D, action: cancel}
    expect:
      status: cancelled
      calls: {shop.refund: 1, shop.release: 1}
