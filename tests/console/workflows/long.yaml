document: {dsl: '1.0.3', namespace: test, name: long, version: '1.0.0'}
do:
  - outer:
      for: {in: '[range(100)]'}
      do:
        - inner:
            for: {in: '[range(1000)]'}
            do:
              - step: {set: {}}
  - last: {set: {}}
