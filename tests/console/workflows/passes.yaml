document: {dsl: '1.0.3', namespace: test, name: passes, version: '1.0.0'}
do:
  - each:
      for: {in: [P1D, PT0.01S]}
      metadata: {concurrency: 2}
      do:
        - rest: {wait: '${ $item }'}
