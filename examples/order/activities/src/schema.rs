//! The shop's tables. Nothing here is unique by order, so a call that was applied twice would show as two rows.

use windlass_guest::sql::{Database, Error, params};

const SCHEMA: [&str; 7] = [
    "CREATE TABLE IF NOT EXISTS stock (sku TEXT PRIMARY KEY, units INTEGER NOT NULL, unit_cents INTEGER NOT NULL)",
    "CREATE TABLE IF NOT EXISTS reservations (id INTEGER PRIMARY KEY, order_id TEXT, sku TEXT, quantity INTEGER)",
    "CREATE TABLE IF NOT EXISTS releases (id INTEGER PRIMARY KEY, reservation INTEGER)",
    "CREATE TABLE IF NOT EXISTS payments (id INTEGER PRIMARY KEY, order_id TEXT, cents INTEGER)",
    "CREATE TABLE IF NOT EXISTS shipments (id INTEGER PRIMARY KEY, order_id TEXT)",
    "CREATE TABLE IF NOT EXISTS notifications (id INTEGER PRIMARY KEY, order_id TEXT, message TEXT)",
    "INSERT INTO stock SELECT * FROM (VALUES ('anchor', 1000, 4900), ('rope', 1000, 1250))
     WHERE NOT EXISTS (SELECT 1 FROM stock)",
];

/// The shop's database, with its tables and first stock created on first use.
pub fn open() -> Result<Database<'static>, Error> {
    let shop = Database::new("shop");
    for statement in SCHEMA {
        shop.execute(statement, params![])?;
    }
    Ok(shop)
}
