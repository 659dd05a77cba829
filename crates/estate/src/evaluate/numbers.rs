//! The functions of numbers. Each gives `None` if it is not sure.

use hcl::edit::expr::BinaryOperator;

use super::number::Number;
use super::value::{Typing, Value};

/// tofu's `range` fails for more.
const MAX_RANGE: usize = 1024;

pub(super) fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    let numbers = arguments.iter().map(Value::number).collect::<Option<Vec<_>>>()?;
    let (zero, one) = (Number::of_count(0)?, Number::of_count(1)?);
    let unit_step = |start, end| if end < start { one.negated() } else { Some(one) };
    let pick = |is_better: fn(&Number, &Number) -> bool| {
        numbers
            .iter()
            .copied()
            .reduce(|best, next| if is_better(&next, &best) { next } else { best })
            .map(Value::Number)
    };
    match (name, &numbers[..]) {
        ("range", &[end]) => range(zero, end, unit_step(zero, end)?),
        ("range", &[start, end]) => range(start, end, unit_step(start, end)?),
        ("range", &[start, end, step]) if step != zero && (start == end || (step < zero) == (end < start)) => {
            range(start, end, step)
        }
        ("abs", &[number]) => if number < zero { number.negated() } else { Some(number) }.map(Value::Number),
        ("max", _) => pick(Number::gt),
        ("min", _) => pick(Number::lt),
        _ => None,
    }
}

fn range(start: Number, end: Number, step: Number) -> Option<Value> {
    let (mut items, mut next) = (Vec::new(), start);
    while if start < end { next < end } else { next > end } {
        if items.len() == MAX_RANGE {
            return None;
        }
        items.push(Value::Number(next));
        next = next.calculate(BinaryOperator::Plus, step)?;
    }
    Some(items.into_iter().collect::<Value>().typed(Typing::Uncertain))
}
