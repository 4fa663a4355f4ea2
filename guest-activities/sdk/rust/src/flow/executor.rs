//! Rounds: hands news to the code, and polls it until all of it waits.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Wake, Waker};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Workflows;
use super::body::{self, Body, Boxed, Loan};
use super::command::{Command, Json};
use super::stretch::{self, End, MAIN, Stretch};
use crate::Failure;

const STALLED: &str = "the workflow awaits something that can never come: no step is under way, and no branch can \
                       run. Only the steps of `flow` wake a workflow, not the timers or sockets of another runtime";

#[derive(Default, Deserialize)]
#[serde(default)]
struct News<'a> {
    is: &'a str,
    step: u32,
    stretch: u32,
    component: String,
    workflow: String,
    id: String,
    #[serde(borrow, alias = "output", alias = "error")]
    input: Option<&'a RawValue>,
    unread: Vec<Json>,
}

impl News<'_> {
    fn data(&self) -> Json {
        self.input.unwrap_or(RawValue::NULL).to_owned()
    }
}

/// One waker serves all tasks, since a body has few.
#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// The body of one instance.
pub(crate) struct Executor {
    body: Option<Body>,
    tasks: Tasks,
}

#[derive(Default)]
struct Tasks {
    function: Option<Boxed<'static, ()>>,
    /// Handlers, and cleanups that have outlived their branch.
    others: Vec<Boxed<'static, ()>>,
    woken: Arc<Woken>,
}

impl Executor {
    pub fn new(workflows: &'static Workflows) -> Self {
        Self { body: Some(Body::new(workflows)), tasks: Tasks::default() }
    }

    /// Takes an array of news, and returns an array of commands.
    pub fn round(&mut self, news: &str) -> String {
        let _loan = Loan::of(&mut self.body);
        let news: Vec<News> = serde_json::from_str(news).expect("the host sends an array of news");
        // One at a time, so that the step which ended first wins a race.
        for news in news {
            self.tasks.hear(news);
            self.tasks.run();
            body::with(Body::report_ended_stretches);
        }
        body::with(|body| {
            if body.is_ending {
                body.report_unread_events();
            }
            if self.tasks.are_unfinished() && !body.expects_news() {
                body.commands.push(Command::new("crash").with("detail", &STALLED));
            }
            std::mem::take(&mut body.commands).into_json()
        })
    }
}

impl Tasks {
    fn are_unfinished(&self) -> bool {
        self.function.is_some() || !self.others.is_empty()
    }

    fn hear(&mut self, news: News) {
        let end_step = |outcome| body::with(|body| body.end_step(news.step, outcome));
        match news.is {
            "start" => self.start(news),
            "done" => end_step(Ok(news.data())),
            "failed" => end_step(Err(Failure::of_problem(news.data().get()))),
            "cancelled" => end_step(Err(body::cancelled())),
            "run" => self.begin_stretch(news.stretch, news.data()),
            "cancel" => body::with(|body| {
                if let Some(stretch) = body.stretches.get_mut(&news.stretch) {
                    stretch.interruption = Some(End::Stopped);
                    body.wake_step(news.stretch);
                }
            }),
            "long" => body::with(|body| body.is_past_long = true),
            _ => {}
        }
    }

    fn start(&mut self, news: News) {
        let input = news.data();
        let workflows = body::with(|body| {
            body.component = news.component;
            body.id = news.id;
            body.listeners.inherit(news.unread);
            body.stretches.insert(MAIN, Stretch::default());
            body.workflows
        });
        self.function = Some(Box::pin(stretch::run(MAIN, workflows.start(&news.workflow, input))));
    }

    fn begin_stretch(&mut self, number: u32, input: Json) {
        let handler = body::with(|body| {
            let handler = body.handlers.get(&number).cloned();
            body.stretches.insert(number, Stretch { is_block: handler.is_none(), ..Stretch::default() });
            body.wake_step(number);
            handler
        });
        if let Some(handler) = handler {
            self.others.push(Box::pin(stretch::run(number, handler(input))));
        }
    }

    fn run(&mut self) {
        let waker = Waker::from(self.woken.clone());
        let context = &mut Context::from_waker(&waker);
        loop {
            self.woken.0.store(false, Relaxed);
            body::with(|body| body.is_in_function = true);
            self.function.take_if(|function| function.as_mut().poll(context).is_ready());
            body::with(|body| body.is_in_function = false);

            let count = self.others.len();
            self.others.retain_mut(|task| task.as_mut().poll(context).is_pending());
            // A cleanup may be waiting for one that has just ended.
            let has_one_ended = self.others.len() < count;
            let new_tasks = body::with(|body| std::mem::take(&mut body.new_tasks));
            if !has_one_ended && new_tasks.is_empty() && !self.woken.0.load(Relaxed) {
                return;
            }
            self.others.extend(new_tasks);
        }
    }
}
