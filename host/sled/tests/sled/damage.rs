//! A flipped bit gives no wrong data, and stalls nothing without a word.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use windlass_sled::SledStore;
use windlass_store::conformance::fixture::*;
use windlass_store::{Record, StoreError, StoreResult, WholeInstance};
use windlass_test_support::{Folder, rounds};

use crate::open;

const INSTANCES: u64 = 240;

type Instances = BTreeMap<String, WholeInstance>;

/// Each instance is due. One of each pair waits in a queue behind the other.
async fn write_instances(store: &Subject, numbers: std::ops::Range<u64>) {
    for number in numbers {
        let change = create(&number.to_string()).joining((number / 2).into(), 1).with(|change| {
            change.state = noise(number, [300, 1500, 9000][number as usize % 3]);
            change.history = noise(number, 200);
            change.history_count = 1;
            change.edits.added_parts = vec![part(1, shared(number / 4))];
        });
        store.put([change]).await;
    }
}

fn instances_in(records: Vec<Record>) -> Instances {
    let instance = |record| match record {
        Record::Instance(instance) => Some((instance.summary.key.id.to_string(), *instance)),
        _ => None,
    };
    records.into_iter().filter_map(instance).collect()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// The files of a store as they are now, by their paths within it.
fn image_of(folder: &Folder) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = files_under(folder.path()).into_iter().filter(|file| !file.ends_with("reserve"));
    files.map(|file| (file.strip_prefix(folder.path()).unwrap().into(), fs::read(file).unwrap())).collect()
}

fn with_a_flipped_bit(image: &BTreeMap<PathBuf, Vec<u8>>, file: &Path, bit: usize) -> Folder {
    let folder = Folder::new();
    for (path, bytes) in image {
        let mut bytes = bytes.clone();
        if path == file {
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
        fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
        fs::write(folder.path().join(path), bytes).unwrap();
    }
    folder
}

fn is_refused_as_damaged(error: &StoreError) -> bool {
    matches!(error, StoreError::CannotOpen(cause) if cause.contains("damaged"))
}

/// A request that meets damage is told to try again.
async fn after_mending<T>(request: impl AsyncFn() -> StoreResult<T>) -> T {
    match request().await {
        Err(StoreError::Unavailable(_)) => request().await.unwrap(),
        answer => answer.unwrap(),
    }
}

/// Returns how many instances were set aside.
async fn check_salvage(store: &Subject, expected: &Instances, meets_damage_in_a_claim: bool) -> usize {
    let join = async || store.join(Some("h"), LONG_TERM).await;
    if meets_damage_in_a_claim {
        let host = after_mending(join).await;
        let claimed = after_mending(async || store.claim(host.owner(), up_to(usize::MAX)).await).await;
        for (stored, _) in claimed.instances {
            let is_set_aside = stored.head.summary.standing.details.damage.is_some();
            assert!(is_set_aside || stored.state == expected[&*stored.head.summary.key.id].state);
        }
        after_mending(async || host.leave().await).await;
    }
    let mut whole = instances_in(after_mending(async || store.try_export().await).await);
    assert!(whole.keys().eq(expected.keys()), "an instance has gone without a trace");
    whole.retain(|_, instance| instance.summary.standing.details.damage.is_none());
    for (id, found) in &whole {
        let written = &expected[id];
        assert!(found.state == written.state && found.belongings.parts == written.belongings.parts, "{id}");
        assert!(found.belongings.history.iter().all(|batch| written.belongings.history.contains(batch)), "{id}");
        assert!(found.belongings.letters.starts_with(&written.belongings.letters), "{id}");
        assert_eq!(found.summary.standing, written.summary.standing);
    }

    let host = after_mending(async || store.join(None, LONG_TERM).await).await;
    after_mending(async || store.apply(commit_of([create("new")])).await).await;
    let claimed = after_mending(async || store.claim(host.owner(), up_to(usize::MAX)).await).await;
    let claimed: Vec<_> = claimed.instances.iter().map(|(stored, _)| &*stored.head.summary.key.id).collect();
    assert!(claimed.contains(&"new") && whole.keys().all(|id| claimed.contains(&&**id)));

    for id in expected.keys().filter(|id| !whole.contains_key(*id)) {
        store.remove(id).await;
    }
    for id in whole.keys().filter(|id| !whole.contains_key(&(id.parse::<u64>().unwrap() ^ 1).to_string())) {
        assert_eq!(store.inbox(id).await.len(), 1, "{id} is alone in its queue, and was not let in");
    }
    expected.len() - whole.len()
}

#[tokio::test]
async fn a_flipped_bit_in_the_pages_is_refused_or_costs_only_the_instances_near_it() {
    let folder = Folder::new();
    write_instances(&open(&folder), 0..INSTANCES).await;
    let image = image_of(&folder);
    let expected = instances_in(open(&folder).exported().await);
    let pages = Path::new("store/sled/db");
    let mut random = fastrand::Rng::with_seed(1);
    let mut outcomes = BTreeMap::<_, u32>::new();
    for round in 0..rounds("WINDLASS_FLIPS", 30) {
        let bit = random.usize(..8 * image[pages].len());
        println!("bit {bit}");
        let damaged = with_a_flipped_bit(&image, pages, bit);
        let outcome = match SledStore::open(damaged.join("store")) {
            Ok(store) => Some(check_salvage(&Subject::of(store), &expected, round % 2 == 0).await),
            Err(error) => {
                assert!(is_refused_as_damaged(&error), "{error}");
                None
            }
        };
        *outcomes.entry(outcome).or_default() += 1;
    }
    println!("{outcomes:?}");
    let refused = outcomes.remove(&None).unwrap_or(0);
    assert!(4 * refused < outcomes.values().sum(), "only the end of sled's log is needed to open it");
    assert!(outcomes.keys().flatten().all(|set_aside| *set_aside < INSTANCES as usize / 4));
    assert!(outcomes.keys().flatten().any(|set_aside| *set_aside > 0), "no bit was in an instance");
}

#[tokio::test]
async fn a_flipped_bit_in_another_file_is_refused_or_loses_nothing() {
    let folder = Folder::new();
    write_instances(&open(&folder), 0..20).await;
    let store = open(&folder);
    write_instances(&store, 20..40).await;
    // Damage to the very last write cannot be told from a write that a crash has cut short.
    store.write("last", 0, Some("write".into())).await.unwrap();
    let image = image_of(&folder);
    let expected = instances_in(store.exported().await);
    let mut random = fastrand::Rng::with_seed(1);
    for (file, bytes) in &image {
        let used_bits = bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| 8 * (last + 1));
        let sample = (0..rounds("WINDLASS_FLIPS", 8)).filter_map(|_| random.choice(0..used_bits));
        // A journal begins with the length of its first write.
        for bit in sample.chain([1, 50]).filter(|bit| *bit < used_bits) {
            println!("bit {bit} of {}", file.display());
            let damaged = with_a_flipped_bit(&image, file, bit);
            match SledStore::open(damaged.join("store")) {
                Ok(store) => drop(check_salvage(&Subject::of(store), &expected, false).await),
                Err(error) => {
                    assert!(is_refused_as_damaged(&error), "{error}")
                }
            }
        }
    }
}
