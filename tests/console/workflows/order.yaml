document: {dsl: '1.0.3', namespace: shop, name: order, version: '1.2.0', title: Take an order}
input:
  schema:
    document:
      type: object
      required: [sku, quantity]
      properties:
        sku: {enum: [anchor, rope]}
        quantity: {type: integer, minimum: 1}
do:
  - reserve:
      call: shop.reserve
      with: {order: '${ $workflow.id }', sku: '${ .sku }', quantity: '${ .quantity }'}
      metadata:
        compensate:
          - release: {call: shop.release, with: {reservation: '${ .reservation }'}}
  - pay:
      try:
        - charge: {call: shop.charge, with: {order: '${ .order }', cents: '${ .cents }'}}
      catch:
        retry: {delay: PT1S, backoff: {exponential: {}}, limit: {attempt: {count: 10}}}
  - approval:
      fork:
        compete: true
        branches:
          - answer: {listen: {to: {one: {with: {type: com.example.approved}}}}}
          - deadline: {wait: {days: 7}}
  - ship:
      run:
        workflow: {namespace: shop, name: ship, version: latest, input: {order: '${ $workflow.id }'}}
