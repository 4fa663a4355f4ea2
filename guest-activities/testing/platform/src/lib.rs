//! A component written for other platforms: it uses `wasi:keyvalue`, `wasi:config` and `wasi:logging`.

#![cfg(target_family = "wasm")]
#![expect(clippy::too_many_arguments, reason = "the generated export takes two for each string")]

use wasi::keyvalue::atomics::{self, Cas, CasError};
use wasi::keyvalue::batch;
use wasi::keyvalue::store::{self, Bucket, Error};
use wasi::logging::logging::{Level, log};

wit_bindgen::generate!({ generate_all });
export!(Platform);

struct Platform;

fn in_bucket<T>(name: &str, work: impl FnOnce(&Bucket) -> Result<T, Error>) -> Result<T, String> {
    store::open(name).and_then(|bucket| work(&bucket)).map_err(|error| match error {
        Error::NoSuchStore => "no-such-store".into(),
        Error::AccessDenied => "access-denied".into(),
        Error::Other(message) => message,
    })
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

fn swap(bucket: &Bucket, key: &str, between: Option<&str>, value: &str) -> Result<bool, Error> {
    let cas = Cas::new(bucket, key)?;
    cas.current()?;
    if let Some(between) = between {
        bucket.set(key, between.as_bytes())?;
    }
    match atomics::swap(cas, value.as_bytes()) {
        Ok(()) => Ok(true),
        Err(CasError::CasFailed(_)) => Ok(false),
        Err(CasError::StoreError(error)) => Err(error),
    }
}

impl Guest for Platform {
    fn put(bucket: String, key: String, value: String) -> Result<(), String> {
        in_bucket(&bucket, |bucket| bucket.set(&key, value.as_bytes()))
    }

    fn get(bucket: String, key: String) -> Result<Option<String>, String> {
        in_bucket(&bucket, |bucket| Ok(bucket.get(&key)?.map(text)))
    }

    fn has(bucket: String, key: String) -> Result<bool, String> {
        in_bucket(&bucket, |bucket| bucket.exists(&key))
    }

    fn remove(bucket: String, key: String) -> Result<(), String> {
        in_bucket(&bucket, |bucket| bucket.delete(&key))
    }

    fn keys(bucket: String) -> Result<Vec<String>, String> {
        in_bucket(&bucket, |bucket| {
            let mut page = bucket.list_keys(None)?;
            let mut keys = page.keys;
            while let Some(cursor) = page.cursor {
                page = bucket.list_keys(Some(&cursor))?;
                keys.extend(page.keys);
            }
            Ok(keys)
        })
    }

    fn increment(bucket: String, key: String, by: i64) -> Result<i64, String> {
        in_bucket(&bucket, |bucket| atomics::increment(bucket, &key, by))
    }

    fn swap(bucket: String, key: String, value: String) -> Result<bool, String> {
        in_bucket(&bucket, |bucket| swap(bucket, &key, None, &value))
    }

    fn swap_late(bucket: String, key: String, between: String, value: String) -> Result<bool, String> {
        in_bucket(&bucket, |bucket| swap(bucket, &key, Some(&between), &value))
    }

    fn put_many(bucket: String, pairs: Vec<(String, String)>) -> Result<(), String> {
        let pairs: Vec<_> = pairs.into_iter().map(|(key, value)| (key, value.into_bytes())).collect();
        in_bucket(&bucket, |bucket| batch::set_many(bucket, &pairs))
    }

    fn get_many(bucket: String, keys: Vec<String>) -> Result<Vec<Option<String>>, String> {
        let pairs = in_bucket(&bucket, |bucket| batch::get_many(bucket, &keys))?;
        Ok(pairs.into_iter().map(|(_key, value)| value.map(text)).collect())
    }

    fn remove_many(bucket: String, keys: Vec<String>) -> Result<(), String> {
        in_bucket(&bucket, |bucket| batch::delete_many(bucket, &keys))
    }

    fn setting(key: String) -> Option<String> {
        wasi::config::store::get(&key).expect("the settings can be read")
    }

    fn settings() -> Vec<(String, String)> {
        wasi::config::store::get_all().expect("the settings can be read")
    }

    fn say(message: String) {
        log(Level::Info, "platform", &message);
    }
}
