# A subscription, from Stripe's first webhook to its end. A failed payment brings three reminders, and then it lapses.
#
#   STRIPE_WEBHOOK_SECRET=whsec_… windlass serve        (Stripe delivers to /hooks/stripe)
#   windlass query sub_1 state
#   windlass ask sub_1 --type com.example.plan.change --data '{"plan": "pro"}'
document:
  dsl: '1.0.3'
  namespace: billing
  name: subscription
  version: '1.0.0'
  title: Keep a subscription
  metadata:
    # A customer's next subscription begins when this one has ended.
    queue: {key: '${ .data.object.customer }', concurrency: 1}
    labels: {customer: '${ $workflow.input.data.object.customer }', status: '${ $context.status }'}
    queries: {state: '${ $context }'}
do:
  # Stripe keeps no order, so another event may have started this instance. That one waits in the inbox.
  - created:
      listen: {to: {one: {with: {type: customer.subscription.created}}}}
      timeout: {after: PT1H}
      export: {as: '{status: "active", plan: (.[0].data.object.metadata.plan // "basic"), reminders: 0}'}

  - life:
      fork:
        compete: true
        branches:
          - payments:
              do:
                - failure:
                    listen:
                      to:
                        any: [{with: {type: invoice.paid}}]
                        until: {one: {with: {type: invoice.payment_failed}}}
                    export: {as: '$context + {status: "past-due"}'}
                - dunning:
                    fork:
                      compete: true
                      branches:
                        - paid:
                            listen:
                              to:
                                any: [{with: {type: invoice.payment_failed}}]
                                until: {one: {with: {type: invoice.paid}}}
                            output: {as: '{status: "active", reminders: 0}'}
                        - unpaid:
                            for: {in: [1, 2, 3]}
                            do:
                              # Whatever sends mail listens for this event.
                              - remind:
                                  emit:
                                    event:
                                      with:
                                        type: com.example.payment.reminder
                                        source: https://billing.example/subscriptions
                                        subject: ${ $workflow.id }
                                        data: {number: '${ $item }'}
                                  export: {as: '$context + {reminders: $item}'}
                              - pause: {wait: P3D}
                            output: {as: '{status: "lapsed"}'}
                    export: {as: '$context + .'}
                - again:
                    switch:
                      - recovered: {when: '.status == "active"', then: failure}

          # It never ends by itself. A change is checked against the state as it is when the change is taken.
          - plans:
              do:
                - change:
                    listen: {to: {one: {with: {type: com.example.plan.change}}}}
                    output: {as: '{plan: (.[0].plan? // null)}'}
                - check:
                    switch:
                      - unknown: {when: '.plan | IN("basic", "pro") | not', then: refusePlan}
                      - owing: {when: '$context.status != "active"', then: refuseDebtor}
                - accept:
                    call: reply
                    with: {plan: '${ .plan }', was: '${ $context.plan }'}
                    export: {as: '$context + {plan}'}
                    then: change
                - refusePlan:
                    call: reply
                    with: {problem: {status: 422, detail: The plans are basic and pro.}}
                    then: change
                - refuseDebtor:
                    call: reply
                    with: {problem: {status: 409, detail: Pay the open invoice first.}}
                    then: change

          - cancelled:
              listen: {to: {one: {with: {type: customer.subscription.deleted}}}}
              export: {as: '$context + {status: "cancelled"}'}
output:
  as: $context
