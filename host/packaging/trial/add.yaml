# A ready component.
document: {dsl: '1.0.3', namespace: trial, name: add, version: '1.0.0'}
do:
  - add:
      call: db.query
      with: {statement: SELECT $1 + 2 AS n, parameters: ['${ .n }']}
      output: {as: '${ .[0].n }'}
