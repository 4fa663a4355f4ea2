workflow: shop.subscription
tests:
  - name: lapses after three reminders
    input: &created {data: {object: {id: sub_1, customer: cus_1}}}
    events:
      - &creation {after: PT1S, type: customer.subscription.created, data: *created}
      - {after: P30D, type: invoice.paid}
      - {after: P60D, type: invoice.payment_failed}
    expect: {output: {status: lapsed, plan: basic, reminders: 3}, elapsed: P69D}

  - name: recovers when the invoice is paid, however often it had failed
    input: *created
    events:
      - *creation
      - {after: P30D, type: invoice.payment_failed}
      - {after: P32D, type: invoice.payment_failed}
      - {after: P34D, type: invoice.paid}
      - {after: P90D, type: customer.subscription.deleted}
    expect: {output: {status: cancelled, plan: basic, reminders: 0}, elapsed: P90D}

  - name: changes to a plan that exists, and not while it owes
    input: *created
    events:
      - *creation
      - {after: P1D, type: com.example.plan.change, data: {plan: pro}}
      - {after: P2D, type: com.example.plan.change, data: {plan: platinum}}
      - {after: P3D, type: com.example.plan.change, data: nonsense}
      - {after: P30D, type: invoice.payment_failed}
      - {after: P31D, type: com.example.plan.change, data: {plan: basic}}
    expect: {output: {status: lapsed, plan: pro, reminders: 3}}
