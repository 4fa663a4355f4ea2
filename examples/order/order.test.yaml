workflow: order.yaml
tests:
  - name: is paid at the third attempt, and shipped
    input: {sku: rope, quantity: 2}
    expect:
      calls: {shop.reserve: 1, shop.charge: 3, shop.ship: 1, shop.notify: 1}
      elapsed: 3s 300ms

  - name: releases the stock when ten retries have failed
    input: {sku: rope, quantity: 2}
    mocks:
      shop.charge: [{error: {detail: the provider is down, status: 503}}]
    expect:
      error: {status: 503}
      calls: {shop.charge: 11, shop.release: 1, shop.ship: 0}
      elapsed: 1023s
