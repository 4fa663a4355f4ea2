workflow: shop.subscription
tests:
  - name: lapses after three reminders
    input: &ada {customer: ada, plan: basic}
    events:
      - {after: P30D, type: invoice.paid}
      - {after: P60D, type: invoice.payment_failed}
    expect:
      output: {status: lapsed, plan: basic, reminders: 3}
      labels: {customer: ada, status: lapsed}
      elapsed: P69D

  - name: recovers when the invoice is paid, however often it had failed
    input: *ada
    events:
      - {after: P30D, type: invoice.payment_failed}
      - {after: P32D, type: invoice.payment_failed}
      - {after: P34D, type: invoice.paid}
      - {after: P90D, type: customer.subscription.deleted}
    expect: {output: {status: cancelled, plan: basic, reminders: 0}, elapsed: P90D}

  - name: changes to a plan that exists, and not while it owes
    input: *ada
    horizon: P32D
    events:
      - {after: P30D, type: invoice.payment_failed}
    requests:
      - {after: P1D, type: com.example.plan.change, data: {plan: pro}}
      - {after: P2D, type: com.example.plan.change, data: {plan: platinum}}
      - {after: P3D, type: com.example.plan.change, data: nonsense}
      - {after: P31D, type: com.example.plan.change, data: {plan: basic}}
    expect:
      status: waiting
      answers:
        - {reply: {plan: pro, was: basic}}
        - {problem: {status: 422}}
        - {problem: {status: 422}}
        - {problem: {status: 409}}
      queries: {state: {status: past-due, plan: pro, reminders: 1}}
