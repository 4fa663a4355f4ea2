# Hands each notice, with its link, to a mail service. Put the address of yours here.
#
# windlass masks a link wherever it shows data, so the mail is the only place to find it. To see one without a mail
# service, run `nc -l 8025`.
document: {dsl: '1.0.3', namespace: office, name: mail, version: '1.0.0', title: Mail a notice}
schedule:
  on: {one: {with: {type: com.example.expense.notice}}}
do:
  - deliver:
      try:
        - send:
            call: http
            with:
              method: post
              endpoint: http://127.0.0.1:8025/send
              body: '${ .[0] | {to: .approver, text, link} }'
      catch:
        retry: {delay: PT10S, backoff: {exponential: {max: PT1H}}, limit: {duration: P1D}}
