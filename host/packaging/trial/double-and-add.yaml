# A native step, and then the component.
document: {dsl: '1.0.3', namespace: trial, name: double-and-add, version: '1.0.0'}
do:
  - double: {call: double, with: {n: '${ .n }'}}
  - add:
      run:
        workflow: {namespace: trial, name: add, version: '1.0.0', input: {n: '${ .n }'}}
