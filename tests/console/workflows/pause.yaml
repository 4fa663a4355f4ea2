document: {dsl: '1.0.3', namespace: test, name: pause, version: '1.0.0'}
do:
  - review: {call: suspend}
  - finish: {set: {done: true}}
