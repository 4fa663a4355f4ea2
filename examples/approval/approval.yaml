# An expense waits for a decision. After two days the approver is reminded, and after seven it expires.
#
#   windlass run approval.yaml --id trip --input '{"approver": "finance", "cents": 42000}'
#   windlass send trip --type com.example.expense.decided --data '{"choice": "approve"}'    (in another terminal)
#
# Under `windlass serve`, mail.yaml sends the approver a link, on whose page they can decide with no token.
document: {dsl: '1.0.3', namespace: office, name: approval, version: '1.0.0', title: Approve an expense}
input:
  schema:
    document:
      type: object
      required: [approver, cents]
      properties:
        approver: {type: string}
        cents: {type: integer, minimum: 1}
use:
  functions:
    # mail.yaml listens for this event.
    notify:
      emit:
        event:
          with:
            type: com.example.expense.notice
            source: https://office.example/expenses
            subject: ${ $workflow.id }
            data: '${ $workflow.input + . + {link: $context.link} }'
do:
  - link:
      call: callback
      with:
        type: com.example.expense.decided
        title: '${ "Approve the expense \($workflow.id), of \(.cents) cents?" }'
        choices: [approve, reject]
        expires: P7D
      export: {as: '{link: .url}'}

  - ask: {call: notify, with: {text: Please decide on this expense.}}

  - decision:
      fork:
        compete: true
        branches:
          - answer:
              listen:
                to:
                  one:
                    with: {type: com.example.expense.decided, data: '${ .choice | IN("approve", "reject") }'}
              output:
                as: '{outcome: (if .[0].choice == "approve" then "approved" else "rejected" end)}'
          - deadline:
              wait: P7D
              output: {as: '{outcome: "expired"}'}
          - reminder:
              metadata: {background: true}
              do:
                - pause: {wait: P2D}
                - remind:
                    call: notify
                    with: {text: This expense still waits for you.}
                    export: {as: '$context + {reminded: true}'}
output:
  as: '{outcome, reminded: ($context.reminded // false)}'
