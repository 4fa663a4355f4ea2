document: {dsl: '1.0.3', namespace: test, name: markup, version: '1.0.0', title: '<img src=x id=title>'}
do:
  - '<img src=x id=a>': {call: probe.log, with: {message: '${ .text }'}}
  - '</text><b>~/': {call: probe.fail, with: {detail: '${ $workflow.input.text }', type: 'urn:<i>type</i>'}}
