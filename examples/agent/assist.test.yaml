workflow: agent.assist
tests:
  - name: refunds once a person has approved
    input: &case {question: Order o-7 came broken.}
    mocks: &model
      agent.complete:
        - error: {detail: too many requests, status: 429}
        - output:
            role: assistant
            tool_calls: [{id: call-1, function: {name: refund, arguments: '{"order": "o-7", "cents": 4200}'}}]
        - output: {role: assistant, content: That is settled.}
    requests:
      - {after: P1D, type: com.example.decided, data: {call: call-1, approve: true}}
    expect:
      output: That is settled.
      answers: [{reply: {approved: true}}]
      calls: {agent.complete: 3, agent.refund: [{order: o-7, cents: 4200}]}

  - name: shows what waits for approval
    input: *case
    mocks: *model
    horizon: P1D
    expect:
      status: waiting
      queries: {pending: {call-1: {tool: refund, arguments: {order: o-7, cents: 4200}}}}

  - name: refunds nothing that was declined
    input: *case
    mocks: *model
    events:
      - {after: P1D, type: com.example.decided, data: {call: call-1, approve: false}}
    expect:
      calls: {agent.complete: 3, agent.refund: 0}

  - name: goes on when nobody decides
    input: *case
    mocks: *model
    expect:
      calls: {agent.complete: 3, agent.refund: 0}
