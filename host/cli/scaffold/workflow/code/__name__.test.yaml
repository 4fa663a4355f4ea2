workflow: '__name__.welcome'
tests:
  - name: waits and tries again while the activity fails
    input: {name: Ada}
    mocks:
      '__name__.greet':
        - {error: {detail: not now}, times: 2}
        - {output: {greeting: Hello}}
    expect:
      output: {greeting: Hello}
      calls: {'__name__.greet': 3}
