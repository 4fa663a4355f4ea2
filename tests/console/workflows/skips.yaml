document: {dsl: '1.0.3', namespace: test, name: skips, version: '1.0.0'}
do:
  - refuse: {if: .n == 1, raise: {error: {type: 'urn:refused', status: 409}}, then: hold}
  - stop: {if: .n == 1, set: {}, then: end}
  - leap: {if: .n == 1, set: {}, then: hold}
  - decide: {if: .n == 1, switch: [always: {then: exit}], then: hold}
  - book: {set: {}, metadata: {compensate: [unbook: {set: {}}]}}
  - hold: {listen: {to: {one: {with: {type: go}}}}}
