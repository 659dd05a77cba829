//! `make bench`: times tofumirror beside the tools that do the same job. `docs/performance.md` has the method.
//!
//! Usage: `bench [small|estate|fleet|thousand|layout] [MOVE…]`; without a move, all of them run.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "the table and its progress are the result")]

mod link;
mod measure;
mod sets;

mod layout;
mod moves;

use std::process::ExitCode;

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
        [] => ("small", &[][..]),
        [name, ref wanted @ ..] => (name, wanted),
    };
    let is_known = |wanted: &&str| MOVES.iter().any(|known| known.name == *wanted);
    let Some(set) = sets::named(name).filter(|_| wanted.iter().all(is_known)) else {
        eprintln!("usage: bench [small|estate|fleet|thousand|layout] [{}]...", MOVES.map(|it| it.name).join("|"));
        return ExitCode::from(2);
    };
    let (origin, size) = sets::origin_with(&set);
    let course = Course::new(&origin, &set);

    println!("\n`{name}`: {} versions, two platforms, {} MB; {}\n", set.len(), size / 1_000_000, link::DESCRIPTION);
    println!("| Move | tofumirror | Peer | Peer's cost | Ratio |\n|---|---|---|---|---|");
    for next in MOVES.iter().filter(|it| wanted.is_empty() || wanted.contains(&it.name)) {
        let row = match course.run(next) {
            (Some(ours), Some(peer)) => format!("{ours} | {} | {peer} | {:.3}", next.peer, ours.seconds / peer.seconds),
            (Some(ours), None) => format!("{ours} | | |"),
            (None, _) => continue,
        };
        println!("| `{}` | {row} |", next.name);
    }
    ExitCode::SUCCESS
}
