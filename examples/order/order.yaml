document: {dsl: '1.0.3', namespace: shop, name: order, version: '1.0.0', title: Take an order}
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

  # The payment provider fails twice, so this waits 1 s and then 2 s.
  - pay:
      try:
        - charge: {call: shop.charge, with: {order: '${ .order }', cents: '${ .cents }'}}
      catch:
        retry: {delay: PT1S, backoff: {exponential: {}}, limit: {attempt: {count: 10}}}

  - paid: {call: persistencePoint}

  - ship:
      run:
        workflow: {namespace: shop, name: ship, version: latest}
      output:
        as: '{order: $input.order, cents: $input.cents, tracking}'

  - notify:
      run:
        await: false
        workflow: {namespace: shop, name: notify, version: latest}
