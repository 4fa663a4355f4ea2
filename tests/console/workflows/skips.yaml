document: {dsl: '1.0.3', namespace: test, name: skips, version: '1.0.0'}
do:
  - refuse: {if: .never, raise: {error: {type: 'urn:refused', status: 409}}, then: hold}
  - stop: {if: .never, set: {}, then: end}
  - leap: {if: .never, set: {}, then: hold}
  - decide: {if: .never, switch: [always: {then: exit}], then: hold}
  - book: {set: {}, metadata: {compensate: [unbook: {set: {}}]}}
  - hold: {listen: {to: {one: {with: {type: go}}}}}
