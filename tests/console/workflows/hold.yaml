document: {dsl: '1.0.3', namespace: test, name: hold, version: '1.0.0'}
do:
  - hear: {listen: {to: {one: {with: {type: go}}}}}
  - answer: {set: {given: '${ $workflow.input }', heard: '${ .[0] }'}}
