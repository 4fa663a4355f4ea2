document: {dsl: '1.0.3', namespace: default, name: '__name__', version: '1.0.0'}
do:
  - greet:
      try:
        - call:
            call: '__name__.greet'
            with: {name: '${ .name // "world" }'}
      catch:
        retry: {delay: PT1S, backoff: {exponential: {}}, limit: {attempt: {count: 3}}}
