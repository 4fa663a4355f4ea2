workflow: shop.order
tests:
  - name: retries the charge, and ships each line once it is approved
    input: &order {lines: [{sku: rope, quantity: 2}, {sku: anchor, quantity: 1}]}
    mocks:
      shop.charge:
        - {error: {detail: not now}, times: 2}
        - {output: {id: pay-1}}
    events:
      - {after: P2D, type: com.example.approved, data: {by: ops}}
    expect:
      output: {payment: pay-1, approvedBy: ops, parcels: [2 × rope, 1 × anchor]}
      calls: {shop.charge: 3, shop.release: 0}
      elapsed: P2D

  - name: releases the stock when the card is declined
    input: {lines: [{sku: anchor, quantity: 5}]}
    expect:
      error: {status: 402}
      calls: {shop.charge: 1, shop.release: 1}

  - name: gives up when nobody approves for a week
    input: *order
    expect:
      error: {type: timeout}
      calls: {shop.release: 1}
      elapsed: P7DT1H
