//! `make bench`: times tofumirror beside the tools that do the same job. `docs/architecture.md` has the method.
//!
//! Usage: `bench [small|estate|fleet|thousand|layout|project] [MOVE…]`; without a move, all of them run.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "the table and its progress are the result")]

mod link;
mod measure;
mod sets;

mod daily;
mod layout;
mod mixed;
mod moves;

mod project;
mod routes;

use std::cell::LazyCell;
use std::process::ExitCode;

use daily::{DAILY, Workplace};
use moves::{Course, MOVES};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let (name, wanted) = match arguments[..] {
        [measure::FLAG, program, ref rest @ ..] => return measure::as_parent(program, rest),
        ["layout"] => {
            layout::run();
            return ExitCode::SUCCESS;
        }
        ["project"] => {
            project::run();
            return ExitCode::SUCCESS;
        }
        [] => ("small", &[][..]),
        [name, ref wanted @ ..] => (name, wanted),
    };
    let names = [MOVES.map(|it| it.name), DAILY.map(|it| it.name)].concat();
    let is_known = |wanted: &&str| names.contains(wanted);
    let Some(set) = sets::named(name).filter(|_| wanted.iter().all(is_known)) else {
        eprintln!("usage: bench [small|estate|fleet|thousand|layout|project] [{}]...", names.join("|"));
        return ExitCode::from(2);
    };
    let (origin, size) = sets::origin_with(&set);
    let is_wanted = |name: &str| wanted.is_empty() || wanted.contains(&name);
    let (course, workplace) =
        (LazyCell::new(|| Course::new(&origin, &set)), LazyCell::new(|| Workplace::new(&origin, &set)));

    println!("\n`{name}`: {} versions, two platforms, {} MB; {}\n", set.len(), size / 1_000_000, link::DESCRIPTION);
    println!("| Move | tofumirror | Peer | Peer's cost | Ratio |\n|---|---|---|---|---|");
    for next in MOVES.iter().filter(|it| is_wanted(it.name)) {
        if let Some(costs) = course.run(next) {
            println!("| `{}` | {} |", next.name, compared(next.peer, &costs));
        }
    }
    for daily in DAILY.iter().filter(|it| is_wanted(it.name) && sets::suits_tofu(&set)) {
        println!("| `{}` | {} |", daily.name, compared(daily.peer, &workplace.run(daily)));
    }
    ExitCode::SUCCESS
}

fn compared(name: &str, [ours, peer]: &[measure::Cost; 2]) -> String {
    format!("{ours} | {name} | {peer} | {:.3}", ours.seconds / peer.seconds)
}
