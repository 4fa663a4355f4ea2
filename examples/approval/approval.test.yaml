workflow: approval.yaml
tests:
  - name: is approved within a day, with no reminder
    input: &expense {approver: finance, cents: 42000}
    events: [{after: P1D, type: com.example.expense.decided, data: {choice: approve}}]
    expect: {output: {outcome: approved, reminded: false}, elapsed: P1D}

  - name: is rejected after the reminder
    input: *expense
    events: [{after: P3D, type: com.example.expense.decided, data: {choice: reject}}]
    expect: {output: {outcome: rejected, reminded: true}, elapsed: P3D}

  - name: expires after a week without a clear answer
    input: *expense
    events: [{after: P1D, type: com.example.expense.decided, data: {choice: maybe}}]
    expect: {output: {outcome: expired, reminded: true}, elapsed: P7D}
