workflow: trip.yaml
tests:
  - name: books both within the budget
    input: {nights: 2, budget: 900}
    expect:
      output: {total: 640}
      calls: {sql.query: 2, sql.execute: 1}

  - name: undoes both over the budget
    input: {nights: 9, budget: 900}
    expect:
      error: {status: 402, detail: the trip costs 1480}
      calls: {sql.query: 2, sql.execute: 3}

  - name: undoes only the flight when the hotel is full
    input: {nights: 2, budget: 900}
    mocks:
      sql.query:
        - output: [{item: flight, price: 400}]
        - error: {status: 409, detail: the hotel is full}
    expect:
      error: {status: 409}
      calls: {sql.execute: 2}
