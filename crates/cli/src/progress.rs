//! Progress on standard error: bars on a terminal, plain lines in a log.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use mirror::{Direction, Event};

use crate::queued::Queued;
use crate::{printable, table};

/// A smaller transfer finishes too quickly to be worth a line.
const MIN_SHOWN_SIZE: u64 = 1 << 20;
/// Further transfers are only counted.
const MAX_BARS: usize = 4;
/// How often a long transfer is reported in a log.
const HEARTBEAT: Duration = Duration::from_secs(15);

/// What a log shows for each item as it is done.
#[derive(Clone, Copy)]
pub(crate) enum ItemLog {
    Nothing,
    Status,
    /// For `export`, which reads the packages and writes its output only after every item is done.
    Readiness,
}

pub(crate) struct Progress {
    /// Hidden unless standard error is a terminal.
    bars: MultiProgress,
    quiet: bool,
    item_log: ItemLog,
    state: Mutex<State>,
    queue: OnceLock<Queued>,
}

#[derive(Default)]
struct State {
    items: Option<ProgressBar>,
    transfers: HashMap<u64, Transfer>,
}

struct Transfer {
    bar: ProgressBar,
    is_drawn: bool,
    logged: Instant,
}

impl Progress {
    pub(crate) fn new(quiet: bool, item_log: ItemLog) -> Self {
        let target = if quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        Self {
            bars: MultiProgress::with_draw_target(target),
            quiet,
            item_log,
            state: Mutex::default(),
            queue: OnceLock::new(),
        }
    }

    pub(crate) fn line(&self, text: &str) {
        self.lines(text, &[]);
    }

    /// Prints a message above the bars, with `details` indented below it. Any of the text may come from a server.
    pub(crate) fn lines(&self, text: &str, details: &[String]) {
        let all: Vec<_> =
            [text].into_iter().chain(details.iter().map(String::as_str)).map(printable::message).collect();
        let mut text = all.join("\n  ");
        if let Some((columns, _)) = terminal_size::terminal_size_of(io::stderr()) {
            text = printable::wrapped(&text, columns.0.into());
        }
        text.push('\n');
        match self.queue.get() {
            Some(queue) => queue.write(text),
            None => drop(self.bars.suspend(|| io::stderr().write_all(text.as_bytes()))),
        }
    }

    /// From now on, no message waits for its reader.
    pub(crate) fn queue(&self) -> Queued {
        self.queue.get_or_init(|| Queued::new(io::stderr())).clone()
    }

    pub(crate) fn observe(&self, event: Event<'_>) {
        let mut state = self.state.lock().unwrap();
        match event {
            Event::Total(count) => {
                let bar = self.bars.add(bar(Some(count as u64), "{pos} of {len} done, {elapsed}{msg}"));
                bar.enable_steady_tick(Duration::from_millis(500));
                state.items = Some(bar);
            }
            Event::Done(items) => {
                let Some(bar) = &state.items else { return };
                for item in items {
                    bar.inc(1);
                    let status = match self.item_log {
                        ItemLog::Nothing => continue,
                        ItemLog::Readiness if !item.status.is_failure() => "ready to write",
                        ItemLog::Readiness | ItemLog::Status => table::status(item.status),
                    };
                    self.log(&format!("[{}/{}] {}: {status}", bar.position(), bar.length().unwrap_or(0), item.name()));
                }
            }
            Event::Started { id, direction, label, size } if size.is_none_or(|size| size >= MIN_SHOWN_SIZE) => {
                let verb = match direction {
                    Direction::Download => "downloading",
                    Direction::Upload => "uploading",
                    Direction::Copy => "copying",
                };
                let amount = if size.is_some() { "{bar:10} {total_bytes:>10}" } else { "{bytes:>21}" };
                let bar = bar(size, &format!("{{wide_msg}} {amount} {{bytes_per_sec:>12}}"));
                bar.set_message(printable::line(&format!("{verb} {label}")));
                self.log(&format!(
                    "{verb} {label}{}",
                    size.map(|size| format!(" ({})", HumanBytes(size))).unwrap_or_default()
                ));
                state.transfers.insert(id, Transfer { bar, is_drawn: false, logged: Instant::now() });
                self.draw_largest(&mut state);
            }
            Event::Progress { id, position } => {
                let Some(Transfer { bar, logged, .. }) = state.transfers.get_mut(&id) else { return };
                bar.set_position(position);
                if logged.elapsed() > HEARTBEAT {
                    *logged = Instant::now();
                    self.log(&format!("{}: {} so far", bar.message(), HumanBytes(position)));
                }
            }
            Event::Finished { id } => {
                let Some(transfer) = state.transfers.remove(&id) else { return };
                self.remove(&transfer.bar);
                self.draw_largest(&mut state);
            }
            _ => {}
        }
    }

    pub(crate) fn clear(&self) {
        let State { items, transfers } = std::mem::take(&mut *self.state.lock().unwrap());
        transfers.into_values().map(|transfer| transfer.bar).chain(items).for_each(|bar| self.remove(&bar));
    }

    /// Gives each free row to the transfer that has the most left to do.
    fn draw_largest(&self, State { items, transfers }: &mut State) {
        let free = MAX_BARS - transfers.values().filter(|transfer| transfer.is_drawn).count();
        let mut undrawn: Vec<_> = transfers.values_mut().filter(|transfer| !transfer.is_drawn).collect();
        undrawn.sort_by_cached_key(|it| it.bar.length().map(|length| length.saturating_sub(it.bar.position())));
        for transfer in undrawn.into_iter().rev().take(free) {
            self.bars.add(transfer.bar.clone());
            transfer.is_drawn = true;
        }
        let count = transfers.len();
        let note =
            if count > MAX_BARS { format!("; {MAX_BARS} of {count} transfers are shown") } else { String::new() };
        if let Some(items) = items {
            items.set_message(note);
        }
    }

    fn remove(&self, bar: &ProgressBar) {
        bar.finish_and_clear();
        self.bars.remove(bar);
    }

    fn log(&self, text: &str) {
        if self.bars.is_hidden() && !self.quiet {
            self.line(text);
        }
    }
}

/// It is not drawn until it is added to the others.
fn bar(length: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    ProgressBar::with_draw_target(length, ProgressDrawTarget::hidden()).with_style(style)
}
