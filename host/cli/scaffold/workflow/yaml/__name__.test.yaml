workflow: '__name__.yaml'
tests:
  - name: waits and tries again while the activity fails
    mocks:
      '__name__.greet':
        - {error: {detail: not now}, times: 2}
        - {output: {greeting: Hello}}
    expect:
      output: {greeting: Hello}
      calls: {'__name__.greet': 3}
      elapsed: PT3S
