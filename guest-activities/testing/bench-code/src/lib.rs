//! The benchmarks' workflow, as code.

use serde_json::value::RawValue;
use windlass_guest::{Failure, flow};

windlass_guest::export!();
windlass_guest::workflows!(chain);

const STEPS: usize = 10;

async fn chain(mut document: Box<RawValue>) -> Result<Box<RawValue>, Failure> {
    for _ in 0..STEPS {
        document = flow::call("bench.bump", document).output().await?;
    }
    Ok(document)
}
