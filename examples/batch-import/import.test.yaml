workflow: import.yaml
tests:
  - name: imports every page, and waits out a failure between them
    mocks:
      http:
        - output: {more: true, prices: [{sku: anchor, cents: 4900}, {sku: rope, cents: 1250}]}
        - {error: {status: 503}, times: 2}
        - output: {more: false, prices: [{sku: "bosun's chair", cents: 8900}]}
    expect:
      output: {pages: 2, rows: 3}
      calls: {http: 4, sql.batch: 2}
      elapsed: PT3M

  - name: gives up after half an hour
    mocks:
      http: [error: {status: 503}]
    expect:
      error: {status: 503}
      calls: {http: 6, sql.batch: 0}
      elapsed: PT31M
