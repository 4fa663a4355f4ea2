# Counts until it is told to stop, so it always has a host at work on it.
document: {dsl: '1.0.3', namespace: demo, name: meter, version: '1.0.0'}
do:
  - run:
      fork:
        compete: true
        branches:
          - count:
              do:
                - rest: {wait: PT0.25S}
                - tick: {set: {ticks: '${ .ticks + 1 }'}, export: {as: '${ . }'}, then: rest}
          - stop:
              listen: {to: {one: {with: {type: stop}}}}
      output: {as: '${ $context }'}
