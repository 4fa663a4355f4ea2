//! Benchmarks. `docs/performance.md` has the figures and the method.

mod abuse;
mod age;
mod bounds;
mod changing;
mod code;
mod driver;
mod features;
mod interfaces;
mod measure;
mod plugins;
mod scale;
mod steps;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "usage: windlass-bench driver sled|postgres|serve|serve-http
       windlass-bench [calls] [abuse] [languages] [payloads] [shapes] [sql] [interfaces] [growth] [million]
                      [bounds] [bounds-postgres] [migration] [labels] [requests] [inbox] [tenfold] [code]
                      [streams] [tenants] [age]";

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let names: Vec<_> = arguments.iter().map(String::as_str).collect();
    if let ["driver", kind] = names[..] {
        return driver::obey(kind).await;
    }
    assert!(!names.is_empty(), "{USAGE}");
    for name in names {
        println!("## {name}");
        match name {
            "calls" => features::calls().await,
            "abuse" => abuse::all(),
            "languages" => features::languages().await,
            "payloads" => features::payloads().await,
            "shapes" => features::shapes().await,
            "sql" => features::sql().await,
            "interfaces" => interfaces::all().await,
            "growth" => scale::growth().await,
            "million" => scale::million().await,
            "bounds" => bounds::all(|| None).await,
            "bounds-postgres" => {
                bounds::all(|| Some(windlass_test_support::Postgres::start().expect("PostgreSQL"))).await
            }
            "migration" => changing::migration().await,
            "labels" => changing::labels().await,
            "tenfold" => scale::tenfold().await,
            "age" => age::age().await,
            "code" => code::all().await,
            "streams" => plugins::streams().await,
            "tenants" => plugins::tenants(),
            "inbox" => changing::inbox().await,
            "requests" => changing::requests().await,
            _ => panic!("{USAGE}"),
        }
    }
}
