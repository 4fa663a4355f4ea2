document: {dsl: '1.0.3', namespace: demo, name: greet, version: '1.0.0'}
do:
  - rest: {wait: PT1S}
  - greet: {set: {greeting: '${ "Hello, \(.name)!" }'}}
