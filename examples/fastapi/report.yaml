document:
  dsl: '1.0.3'
  namespace: sales
  name: report
  version: '1.0.0'
do:
  - summarize:
      call: summarize
      export: {as: '.'}
  - check:
      switch:
        - usual: {when: '.largestRefund <= 50000', then: end}
  - decision:
      listen: {to: {one: {with: {type: com.example.report.decided}}}}
      timeout: {after: P7D}
      output: {as: '$context + {approved: .[0].approved}'}
  - answer:
      call: reply
