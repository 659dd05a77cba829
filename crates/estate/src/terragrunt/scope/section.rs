//! A file or a block as an object, with the settings that are merged into it.

use std::sync::Arc;

use super::Scope;
use crate::evaluate::{Lazy, Names, Value, functions};
use crate::terragrunt::file::Body;

pub(super) struct Section(pub(super) Arc<Scope>, pub(super) Arc<Body>);

impl Lazy for Section {
    fn names(&self) -> Vec<String> {
        self.1.arguments.keys().cloned().chain(self.1.blocks.iter().map(|block| block.kind.clone())).collect()
    }

    fn get(&self, name: &str) -> Option<Value> {
        let Self(scope, body) = self;
        let own = |scope: &Scope, body: &Body| {
            let blocks: Vec<_> = body.blocks(name).collect();
            match blocks.first() {
                None => scope.argument(body, name),
                Some(_) if name == "dependency" => scope.variable(name, &body.place).err().map(Value::from),
                Some(first) if first.label.is_empty() => Some(scope.section(&first.body)),
                Some(_) => Some(blocks.iter().map(|block| (block.label.clone(), scope.section(&block.body))).collect()),
            }
        };
        if name == "locals" || !Arc::ptr_eq(body, &scope.body) {
            return own(scope, body);
        }
        // A file that is read has the settings of the files that it includes.
        let layers = scope.merged();
        let found: Vec<_> = layers.iter().filter_map(|layer| own(&layer.scope, &layer.body)).collect();
        let is_deep = name == "inputs" && layers.iter().any(|layer| layer.is_deep);
        match &found[..] {
            [_, _, ..] if is_deep => found.into_iter().reduce(merged_deeply),
            [_, _, ..] if matches!(name, "inputs" | "generate") => {
                let found: Vec<_> = found.into_iter().map(Value::opened).collect();
                Some(functions::call("merge", &found, &body.place, scope.budget()).unwrap_or_else(Value::Unknown))
            }
            _ => found.last().cloned(),
        }
    }
}

/// Terragrunt's deep merge: objects are merged, lists are joined, and otherwise the later value wins.
fn merged_deeply(earlier: Value, later: Value) -> Value {
    match (earlier, later) {
        (Value::Object(earlier, _), Value::Object(later, _)) => {
            let merge = |(name, value): (&String, &Value)| {
                let both = earlier.get(name).into_iter().chain([value]).cloned();
                Some((name.clone(), both.reduce(merged_deeply)?))
            };
            (**earlier).clone().into_iter().chain(later.iter().filter_map(merge)).collect()
        }
        (Value::List(earlier, _) | Value::Set(earlier), Value::List(later, _) | Value::Set(later)) => {
            earlier.iter().chain(&*later).cloned().collect()
        }
        (Value::Unknown(earlier), Value::Object(..) | Value::List(..) | Value::Set(_)) => earlier.opaque().into(),
        (_, later) => later,
    }
}
