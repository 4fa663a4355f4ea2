# An article is measured, waits for an editor, and is published. `measure` and `publish` are in activities.mjs.
document:
  dsl: '1.0.3'
  namespace: press
  name: article
  version: '1.0.0'
  metadata:
    queries: {length: '${ $context.length }'}
input:
  schema:
    document: {type: object, required: [text], properties: {text: {type: string}}}
do:
  - measure:
      call: measure
      export: {as: '{length: .}'}
  - approval:
      listen: {to: {one: {with: {type: com.example.article.approved}}}}
      timeout: {after: P7D}
  - publish:
      try:
        - write: {call: publish, with: {text: '${ $workflow.input.text }'}}
      catch:
        retry: {delay: PT1S, backoff: {exponential: {}}, limit: {attempt: {count: 5}}}
