//! Clients that remember what a host acknowledged, and hold a later host to it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde_json::{Value, json};
use windlass_test_support::{Api, Folder, workflow};

use super::usage::MIB;

/// The limit on a value, less room for an event's envelope.
pub const LARGEST_TEXT: usize = (16 << 20) - 1024;
const CLIENTS: usize = 4;
/// So many instances are kept from one check to the next, so that the store has old data to move about.
const KEPT: usize = 60;

/// The steps of an instance's life, each of which is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Nothing,
    Start,
    Event,
    Result,
    Purge,
}

struct Instance {
    number: u64,
    text_bytes: usize,
    asked: Step,
    acknowledged: Step,
    /// A result that was lost and worked out again would have another time.
    ended_at: Value,
}

/// A project whose workflow `relay` returns the data of an event.
pub fn project() -> Folder {
    let folder = Folder::new();
    let tasks = "  - hear: {listen: {to: {one: {with: {type: go}}}}, output: {as: '.[0]'}}";
    folder.write("relay.yaml", workflow("relay", tasks));
    folder
}

/// Text that a store cannot compress, since it repeats only after more than a chunk. No two nearby chunks are alike.
pub fn noise(seed: u64, bytes: usize) -> String {
    const PRIME: usize = 4099;
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text =
        (0..PRIME.min(bytes)).map(|_| random.alphanumeric()).collect::<String>().repeat(bytes.div_ceil(PRIME));
    text.truncate(bytes);
    text
}

/// The body of a reply that acknowledges. A host that has gone or has no store gives none.
fn request(api: &Api, method: &str, route: &str, body: &str) -> Option<Value> {
    let answer = api.try_send(method, route, body).ok().filter(|answer| answer.status < 500)?;
    assert!(answer.status < 300, "{method} {route}: {}", answer.text);
    Some(answer.json(answer.status))
}

impl Instance {
    /// Every other id is as long as an id can be.
    fn id(&self) -> String {
        format!("{:x<width$}", self.number, width = if self.number.is_multiple_of(2) { 255 } else { 1 })
    }

    fn text(&self, of: Step) -> String {
        noise(self.number * 8 + of as u64, self.text_bytes)
    }

    fn advance_to(&mut self, last: Step, api: &Api, acknowledgements: &AtomicU64) -> Option<()> {
        let (id, route) = (self.id(), format!("/v1/instances/{}", self.id()));
        for step in [Step::Start, Step::Event, Step::Result, Step::Purge] {
            if step <= self.acknowledged || step > last {
                continue;
            }
            self.asked = step;
            match step {
                Step::Start => {
                    let input = format!(r#""{}""#, self.text(step));
                    request(api, "POST", &format!("/v1/workflows/relay/instances?id={id}"), &input)?;
                }
                Step::Event => {
                    let data = self.text(step);
                    let event =
                        format!(r#"{{"specversion":"1.0","id":"{id}","source":"/t","type":"go","data":"{data}"}}"#);
                    request(api, "POST", &format!("{route}/events"), &event)?;
                }
                Step::Result => {
                    let shown = request(api, "GET", &format!("{route}?wait=100s"), "")?;
                    self.ended_at = Some(shown).filter(|shown| shown["status"] == "completed")?["updatedAt"].take();
                }
                _ => drop(request(api, "DELETE", &route, "")?),
            }
            self.acknowledged = step;
            acknowledgements.fetch_add(1, SeqCst);
        }
        Some(())
    }

    /// Checks it against the store, and learns what became of a request that got no answer.
    fn check(&mut self, api: &Api) -> Result<(), String> {
        let wait = if self.acknowledged >= Step::Event { "100s" } else { "0s" };
        let answer = api.get(&format!("/v1/instances/{}?wait={wait}", self.id()));
        let (number, acknowledged) = (self.number, self.acknowledged);
        let require = |holds: bool, fault: &str| {
            holds
                .then_some(())
                .ok_or_else(|| format!("instance {number}, acknowledged up to {acknowledged:?}, {fault}"))
        };
        if answer.status == 404 {
            self.acknowledged = Step::Purge;
            return require(acknowledged == Step::Nothing || self.asked == Step::Purge, "is lost");
        }
        let shown = answer.json(200);
        require(acknowledged != Step::Purge, "is back")?;
        require(shown["input"] == self.text(Step::Start), "has another input")?;
        require(acknowledged < Step::Event || shown["output"] == self.text(Step::Event), "has lost its event")?;
        require(acknowledged < Step::Result || shown["updatedAt"] == self.ended_at, "has lost its result")?;
        if self.asked == Step::Event && acknowledged < Step::Event {
            let event = json!({"specversion": "1.0", "id": self.id(), "source": "/t", "type": "go", "data": self.text(Step::Event)});
            // If the first did arrive, this is a duplicate.
            api.post(&format!("/v1/instances/{}/events", self.id()), event).json(202);
            self.acknowledged = Step::Event;
        }
        self.acknowledged = self.acknowledged.max(Step::Start);
        self.asked = self.acknowledged;
        Ok(())
    }
}

#[derive(Default)]
pub struct Clients {
    instances: Mutex<Vec<Instance>>,
    /// The numbers of the acknowledged deployments, and how many of them were there at the last check.
    deployments: Mutex<(Vec<u64>, usize)>,
    numbers: AtomicU64,
    pub acknowledgements: AtomicU64,
    pub bytes_sent: AtomicU64,
}

impl Clients {
    /// Takes a new instance up to some step of its life. Absent if the host did not get that far.
    pub fn add(&self, api: &Api, text_bytes: usize, last: Step) -> Option<()> {
        let number = self.numbers.fetch_add(1, SeqCst);
        let mut instance =
            Instance { number, text_bytes, asked: Step::Nothing, acknowledged: Step::Nothing, ended_at: Value::Null };
        let reached = instance.advance_to(last, api, &self.acknowledgements);
        let texts = (instance.acknowledged as u64).min(2);
        self.bytes_sent.fetch_add(texts * text_bytes as u64, SeqCst);
        self.instances.lock().unwrap().push(instance);
        reached
    }

    /// Runs an instance whose input and event are as large as can be.
    pub fn add_largest(&self, api: &Api) -> Option<()> {
        self.add(api, LARGEST_TEXT, Step::Result)
    }

    /// Deploys three workflows of this size, which return the deployment's number.
    pub fn deploy(&self, api: &Api, text_bytes: usize) -> Option<()> {
        let number = self.numbers.fetch_add(1, SeqCst);
        let file = |part| {
            let tasks = format!("  - say: {{set: {{number: {number}}}}}\n# {}", noise(number, text_bytes));
            json!({"file": format!("{part}.yaml"), "text": workflow(&format!("d{number}-{part}"), &tasks)})
        };
        request(api, "POST", "/v1/deployments", &json!({"workflows": [file(0), file(1), file(2)]}).to_string())?;
        self.acknowledgements.fetch_add(1, SeqCst);
        self.deployments.lock().unwrap().0.push(number);
        Some(())
    }

    /// Keeps the host busy with texts from 100 bytes to `most_bytes` until it is gone, which `meanwhile` sees to.
    pub fn load_while(&self, api: &Api, most_bytes: u64, meanwhile: impl FnOnce()) {
        let client = || -> Option<()> {
            loop {
                let text_bytes = 100.0 * (most_bytes as f64 / 100.0).powf(fastrand::f64());
                let last = fastrand::choice([Step::Start, Step::Event, Step::Result, Step::Purge])?;
                self.add(api, text_bytes as usize, last)?;
                if fastrand::u8(..100) == 0 {
                    self.deploy(api, 100)?;
                }
            }
        };
        std::thread::scope(|scope| {
            (0..CLIENTS).for_each(|_| drop(scope.spawn(client)));
            meanwhile();
        });
    }

    /// Waits for so many more acknowledgements.
    pub fn await_more(&self, count: u64) {
        let goal = self.acknowledgements.load(SeqCst) + count;
        windlass_test_support::eventually("the host acknowledges more", || {
            (self.acknowledgements.load(SeqCst) >= goal).then_some(())
        });
    }

    /// Says what is lost, if anything is. Most instances are then finished and purged.
    pub fn check(&self, api: &Api) -> Result<(), String> {
        self.check_keeping(api, KEPT)
    }

    /// Like [`check`](Self::check), and after it the store must be empty.
    pub fn check_and_finish(&self, api: &Api) -> Result<(), String> {
        self.deployments.lock().unwrap().1 = 0;
        self.check_keeping(api, 0)?;
        assert_eq!(api.get("/v1/instances").json(200)["instances"], json!([]));
        assert_eq!(api.get("/v1/counts").json(200)["counts"], json!([]));
        Ok(())
    }

    fn check_keeping(&self, api: &Api, kept: usize) -> Result<(), String> {
        let mut instances = self.instances.lock().unwrap();
        instances.iter_mut().try_for_each(|instance| instance.check(api))?;
        instances.retain(|instance| instance.acknowledged != Step::Purge);
        fastrand::shuffle(&mut instances);
        for (place, instance) in instances.iter_mut().enumerate() {
            if place >= kept || instance.text_bytes as u64 > MIB && fastrand::bool() {
                let stuck = format!("instance {} does not finish", instance.number);
                instance.advance_to(Step::Result, api, &self.acknowledgements).ok_or(&stuck)?;
                instance.check(api)?;
                instance.advance_to(Step::Purge, api, &self.acknowledgements).ok_or(&stuck)?;
            }
        }

        let (deployments, checked) = &mut *self.deployments.lock().unwrap();
        for number in &deployments[std::mem::replace(checked, deployments.len())..] {
            for part in 0..3 {
                let answer = api.post(&format!("/v1/workflows/d{number}-{part}/instances?id=trial&wait=100s"), "");
                if answer.status != 201 || answer.json(201)["output"]["number"] != *number {
                    return Err(format!("deployment {number} is lost: {}", answer.text));
                }
                api.post("/v1/instances/trial/purge", "").json(200);
            }
        }
        Ok(())
    }
}
