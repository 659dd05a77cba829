//! All that is printed: results on standard output; progress, warnings and errors on standard error.

use std::collections::HashSet;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use mirror::{Advice, Event, Finding, Item, Report};
use tracing::field::Field;
use tracing::{Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};

use crate::arguments::{Arguments, Command};
use crate::error::Error;
use crate::overview::Overview;
use crate::progress::Progress;
use crate::queued::Queued;
use crate::{causes, hint, overview, table};

/// For a terminal that does not state its size.
const DEFAULT_COLUMNS: usize = 80;
const NAMED_VERSIONS: usize = 5;

pub(crate) struct Terminal {
    progress: Progress,
    quiet: bool,
    verbose: bool,
    is_import: bool,
    /// Warnings and hints that were shown, since many items can share one.
    shown: Mutex<HashSet<String>>,
    /// What to say once the run has got as far as its items.
    heading: Mutex<Option<String>>,
    settings_file: OnceLock<PathBuf>,
    /// Whether the command of an `exec` has started.
    is_handed_over: AtomicBool,
}

impl Terminal {
    /// Also takes over the libraries' log: retries always, and requests with `--verbose`.
    pub(crate) fn install(Arguments { command, global }: &Arguments) -> Arc<Self> {
        let terminal = Arc::new(Self {
            progress: Progress::new(global.quiet, command.item_log()),
            quiet: global.quiet,
            verbose: global.verbose,
            is_import: matches!(command, Command::Import { .. }),
            shown: Mutex::default(),
            heading: Mutex::default(),
            settings_file: OnceLock::new(),
            is_handed_over: AtomicBool::new(false),
        });
        let level = match command {
            _ if global.verbose => Level::DEBUG,
            // The terminal belongs to its command.
            Command::Exec { .. } => Level::ERROR,
            _ => Level::WARN,
        };
        // Only our own crates, since others log URLs with their queries.
        let ours = Targets::new().with_target("tofumirror", level);
        let subscriber = tracing_subscriber::registry().with(Log(terminal.clone()).with_filter(ours));
        tracing::subscriber::set_global_default(subscriber).ok();
        terminal
    }

    pub(crate) fn say_at_start(&self, text: String) {
        *self.heading.lock().unwrap() = Some(text);
    }

    /// Hints name the file.
    pub(crate) fn use_settings(&self, file: Option<&Path>) {
        file.map(|file| self.settings_file.set(file.to_owned()));
    }

    pub(crate) fn observe(&self, event: Event<'_>) {
        match event {
            Event::Warning(warning) => self.warning(&hint::warning(warning)),
            Event::Findings(findings) => self.warnings(findings.iter().cloned()),
            Event::Done(items) if self.is_import => {
                self.explain(&items.iter().filter(|item| !may_need_earlier_bundle(item)).cloned().collect::<Vec<_>>());
            }
            Event::Done(items) => self.explain(items),
            Event::Failed(item) => self.explain(std::slice::from_ref(item)),
            Event::Total(_) if !self.quiet => {
                self.heading.lock().unwrap().take().inspect(|heading| self.status(heading));
            }
            Event::Plan { subject, actions } if !self.quiet => {
                self.status(&format!("plan: {subject}: {}", actions.join("; ")));
            }
            _ => {}
        }
        self.progress.observe(event);
    }

    /// The terminal belongs to the command of an `exec`, and what is wrong with the set is no concern of that.
    pub(crate) fn observe_for_exec(&self, event: Event<'_>) {
        let is_shown = match event {
            Event::Warning(warning) => {
                matches!(warning.advice, Some(Advice::OtherCache | Advice::TrustSettings | Advice::RestoreRegistry))
            }
            Event::Started { .. } | Event::Progress { .. } | Event::Finished { .. } => {
                !self.is_handed_over.load(Ordering::Relaxed) && io::stderr().is_terminal()
            }
            _ => false,
        };
        if is_shown {
            self.observe(event);
        }
    }

    /// Call this before the command of an `exec` starts.
    pub(crate) fn hand_over(&self) {
        self.is_handed_over.store(true, Ordering::Relaxed);
        self.clear();
    }

    fn explain(&self, items: &[Item]) {
        self.warnings(items.iter().flat_map(causes::warnings));
        for group in causes::groups(&items.iter().filter_map(causes::error).collect::<Vec<_>>(), self.verbose) {
            let causes::Details { hint, calls } = group.extra.clone();
            let details: Vec<_> = calls.into_iter().chain(group.others()).chain(self.new_hint(hint)).collect();
            self.progress.lines(&format!("error: {}", group.first.message.text), &details);
        }
        if let Some(line) = hint::exclude_line(items) {
            let place = self.settings_file.get().map_or("a `tofumirror.hcl` in the set's folder".to_owned(), |file| {
                format!("`{}`, or add to its `exclude`", file.display())
            });
            self.progress.lines(&format!("to skip the folders that cannot be read, put this in {place}:"), &[line]);
        }
    }

    /// A missing earlier bundle is one error, however many versions it fails.
    fn explain_omissions(&self, report: &Report) {
        let mut items: Vec<_> = report.items.iter().filter(|item| may_need_earlier_bundle(item)).cloned().collect();
        let is_omitted = |item: &Item| item.error.as_ref().is_some_and(mirror::Error::is_in_earlier_bundle);
        items.sort_by_key(|item| !is_omitted(item));
        match &items[..] {
            [first, others @ ..] if is_omitted(first) && !others.is_empty() && !self.verbose => {
                let names = mirror::listed_up_to(NAMED_VERSIONS, items.iter().map(Item::name));
                let text = format!(
                    "an earlier bundle is missing: this one is incremental (a delta), and omits packages that the destination does not have, for {names}"
                );
                self.error(&text, first.error.as_ref().and_then(|error| hint::for_error(error, Some(first))));
            }
            _ => self.explain(&items),
        }
    }

    fn warnings(&self, findings: impl Iterator<Item = Finding>) {
        for group in causes::groups(&findings.map(|finding| (finding, ())).collect::<Vec<_>>(), self.verbose) {
            let message = hint::warning(&group.first.message);
            if self.shown.lock().unwrap().insert(message.clone()) {
                self.progress.lines(&format!("warning: {message}"), group.others().as_slice());
            }
        }
    }

    pub(crate) fn status(&self, text: &str) {
        self.progress.line(text);
    }

    /// For a person, so a script does not get it.
    pub(crate) fn remark(&self, text: &str) {
        if !self.quiet && io::stderr().is_terminal() {
            self.status(text);
        }
    }

    pub(crate) fn warning(&self, text: &str) {
        if self.shown.lock().unwrap().insert(text.to_owned()) {
            self.progress.line(&format!("warning: {text}"));
        }
    }

    pub(crate) fn error(&self, text: &str, hint: Option<String>) {
        self.progress.lines(&format!("error: {text}"), self.new_hint(hint).as_slice());
    }

    /// The line for a hint, unless it has been shown.
    fn new_hint(&self, hint: Option<String>) -> Option<String> {
        hint.filter(|hint| self.shown.lock().unwrap().insert(hint.clone())).map(|hint| format!("hint: {hint}"))
    }

    /// See [`Progress::queue`].
    pub(crate) fn queue_messages(&self) -> Queued {
        self.progress.queue()
    }

    /// Removes the progress bars.
    pub(crate) fn clear(&self) {
        self.progress.clear();
    }

    /// The items as text for standard output.
    pub(crate) fn rows(&self, report: &Report) -> String {
        if !self.is_overview() {
            return table::rows(report);
        }
        let size = terminal_size::terminal_size_of(io::stdout());
        overview::rows(report, size.map_or(DEFAULT_COLUMNS, |(width, _)| width.0.into()))
    }

    fn is_overview(&self) -> bool {
        !self.verbose && io::stdout().is_terminal()
    }

    /// A closed pipe is not an error: the reader, such as `head`, has read enough.
    pub(crate) fn result(&self, text: &str) -> Result<(), Error> {
        self.clear();
        match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Prints the totals, unless the `result` on the terminal was nothing but the same count.
    pub(crate) fn conclude(&self, report: &Report, result: &str, dry_run: bool) {
        if self.is_import {
            self.explain_omissions(report);
        }
        let uncreated = hint::uncreated_repositories(report);
        if !uncreated.is_empty() {
            self.progress.lines("create these repositories, then run again:", &uncreated);
        }
        let mut totals = table::totals(report, dry_run);
        if report.is_by_root && self.is_overview() && !Overview::of(report).folded.is_empty() {
            totals.push_str(overview::HOW_TO_LIST);
        }
        let is_repetition = io::stderr().is_terminal() && result.starts_with(&totals);
        if !self.quiet && !is_repetition {
            self.progress.line(&totals);
        }
    }
}

/// A module is held back if what it needs is omitted.
fn may_need_earlier_bundle(item: &Item) -> bool {
    item.error.as_ref().is_some_and(|error| error.is_in_earlier_bundle() || error.is_held_back())
}

struct Log(Arc<Terminal>);

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &tracing::Event<'_>, _context: Context<'_, S>) {
        let prefix = if *event.metadata().level() <= Level::WARN { "warning: " } else { "" };
        event.record(&mut |_: &Field, message: &dyn std::fmt::Debug| {
            self.0.progress.line(&format!("{prefix}{message:?}"));
        });
    }
}
