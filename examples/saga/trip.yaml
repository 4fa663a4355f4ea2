# A saga: each booking says how it is undone. When a later step fails, or the trip is cancelled, the bookings that were
# made are undone, latest first. SQLite stands for the airline and the hotel; `make -C guest-activities` builds `sql`.
#
#   windlass run trip.yaml --input '{"nights": 2, "budget": 900}'
#   windlass run trip.yaml --input '{"nights": 9, "budget": 900}'    (over budget, so both bookings are undone)
document: {dsl: '1.0.3', namespace: travel, name: trip, version: '1.0.0', title: Book a trip}
input:
  schema:
    document:
      type: object
      required: [nights, budget]
      properties:
        nights: {type: integer, minimum: 1}
        budget: {type: integer}
use:
  functions:
    book:
      call: sql.query
      with:
        statement: INSERT INTO bookings (trip, item, price) VALUES ($1, $2, $3) RETURNING item, price
        parameters: ['${ $workflow.id }', '${ .item }', '${ .price }']
      output: {as: '.[0]'}
      export: {as: '{total: ($context.total + .price)}'}
    unbook:
      call: sql.execute
      with:
        statement: DELETE FROM bookings WHERE trip = $1 AND item = $2
        parameters: ['${ $workflow.id }', '${ .item }']
do:
  - prepare:
      call: sql.execute
      with: {statement: 'CREATE TABLE IF NOT EXISTS bookings (trip TEXT, item TEXT, price INTEGER)'}

  - flight:
      call: book
      with: {item: flight, price: 400}
      metadata:
        compensate: [cancelFlight: {call: unbook}]

  - hotel:
      call: book
      with: {item: hotel, price: '${ $workflow.input.nights * 120 }'}
      metadata:
        compensate: [cancelHotel: {call: unbook}]

  - checkBudget:
      if: $context.total > $workflow.input.budget
      raise:
        error:
          type: https://travel.example/errors/over-budget
          status: 402
          detail: ${ "the trip costs \($context.total)" }
output:
  as: $context
