# Every night, copies a supplier's price list into SQLite, page by page. After a crash it goes on at the page that it
# had reached, and no page is written twice. `make -C guest-activities` builds `sql`.
#
#   windlass test     (with a mock for the supplier)
#   windlass serve    (keeps the schedule; first put your own supplier's address below)
document:
  dsl: '1.0.3'
  namespace: catalog
  name: import
  version: '1.0.0'
  title: Import the price list
  metadata: {timezone: Europe/Berlin, overlap: skip}
schedule: {cron: '30 2 * * *'}
do:
  - prepare:
      call: sql.execute
      with: {statement: 'CREATE TABLE IF NOT EXISTS prices (sku TEXT PRIMARY KEY, cents INTEGER NOT NULL)'}
      export: {as: '{pages: 0, rows: 0}'}

  - fetch:
      try:
        - page:
            call: http
            with:
              method: get
              endpoint: https://supplier.example/prices
              query: {page: '${ $context.pages + 1 }'}
      catch:
        retry: {delay: PT1M, backoff: {exponential: {}}, limit: {attempt: {count: 5}}}

  - store:
      call: sql.batch
      with:
        statement: INSERT INTO prices VALUES ($1, $2) ON CONFLICT (sku) DO UPDATE SET cents = excluded.cents
        parameters: ${ [.prices[] | [.sku, .cents]] }
      output: {as: '{changed, more: $input.more}'}
      export: {as: '{pages: ($context.pages + 1), rows: ($context.rows + .changed)}'}

  - next:
      switch:
        - more: {when: .more == true, then: fetch}
output:
  as: $context
