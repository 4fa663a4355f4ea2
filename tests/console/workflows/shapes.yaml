document: {dsl: '1.0.3', namespace: test, name: shapes, version: '1.0.0', title: Every kind of task}
use:
  functions:
    tidy: {do: [sweep: {set: {tidy: true}}]}
do:
  - count: {set: {n: '${ (.n // 0) + 1 }'}}
  - decide:
      switch:
        - again: {when: .n < 3, then: count}
        - never: {when: .n > 9, then: refuse}
        - enough: {then: optional}
  - refuse: {raise: {error: {type: 'urn:refused', status: 409}}}
  - optional: {if: .n > 9, set: {}}
  - rows:
      for: {each: row, in: '[1, 2, 3, 4]'}
      do:
        - insert: {call: probe.echo}
  - guard:
      try:
        - book:
            set: {}
            metadata: {compensate: [unbook: {set: {}}]}
        - fail: {call: probe.fail}
      catch:
        do:
          - recover: {set: {}}
  - both:
      fork:
        branches:
          - clean: {call: tidy}
          - stream:
              listen: {to: {one: {with: {type: go}}}}
              foreach: {do: [note: {set: {}}]}
  - finish: {set: {}, then: end}
