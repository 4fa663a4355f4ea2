//! The schema's own types. The driver would look them up with named statements, which a pooler may not have.

use std::collections::HashMap;

use tokio_postgres::Row;
use tokio_postgres::types::{Field, Kind, Oid, Type};
use windlass_store::{StoreError, StoreResult};

use super::rows::get;

pub(super) const LOOKUP: &str = "
    SELECT t.typname::text AS name, t.oid, t.typarray AS array,
           array_agg(a.attname::text ORDER BY a.attnum) AS fields, array_agg(a.atttypid ORDER BY a.attnum) AS types
    FROM pg_type t JOIN pg_class c ON c.oid = t.typrelid JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE t.typnamespace = 'windlass'::regnamespace AND c.relkind = 'c'
    GROUP BY 1, 2, 3";

struct Described {
    name: String,
    array: Oid,
    fields: Vec<(String, Oid)>,
}

/// The array type of each, by the name of its items' type.
pub(super) struct Types(HashMap<String, Type>);

fn resolve(oid: Oid, described: &HashMap<Oid, Described>) -> Option<Type> {
    if let Some(Described { name, fields, .. }) = described.get(&oid) {
        let fields = fields.iter().map(|(name, oid)| Some(Field::new(name.clone(), resolve(*oid, described)?)));
        return Some(Type::new(name.clone(), oid, Kind::Composite(fields.collect::<Option<_>>()?), "windlass".into()));
    }
    let Some((item, Described { name, .. })) = described.iter().find(|(_, item)| item.array == oid) else {
        return Type::from_oid(oid);
    };
    Some(Type::new(format!("_{name}"), oid, Kind::Array(resolve(*item, described)?), "windlass".into()))
}

impl Types {
    pub fn read(rows: &[Row]) -> StoreResult<Self> {
        let mut described = HashMap::new();
        for row in rows {
            let names: Vec<String> = get(row, "fields")?;
            let fields = names.into_iter().zip(get::<Vec<Oid>>(row, "types")?).collect();
            described
                .insert(get(row, "oid")?, Described { name: get(row, "name")?, array: get(row, "array")?, fields });
        }
        let arrays = described.values().filter_map(|item| Some((item.name.clone(), resolve(item.array, &described)?)));
        Ok(Self(arrays.collect()))
    }

    pub fn array(&self, name: &str) -> StoreResult<Type> {
        self.0.get(name).cloned().ok_or_else(|| StoreError::Refused(format!("its schema lacks the type `{name}`")))
    }
}
