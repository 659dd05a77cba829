//! Templates and `for`, which templates have as a directive.

use std::collections::BTreeMap;

use hcl::edit::expr::{Expression, ForExpr};
use hcl::edit::template::{Directive, Element, ForDirective, IfDirective};
use hcl::edit::{Decorated, Ident};

use super::Evaluation;
use crate::evaluate::number::Number;
use crate::evaluate::text::{concatenate, either};
use crate::evaluate::unknown::Partial;
use crate::evaluate::value::{Outcome, Value};

impl Evaluation<'_> {
    pub(super) fn template<'e>(&mut self, elements: impl Iterator<Item = &'e Element>) -> Outcome {
        let part = |element: &Element| match element {
            Element::Literal(text) => self.nested(|_| Ok(text.as_str().into())),
            Element::Interpolation(part) => Ok(self.value(&part.expr)),
            Element::Directive(directive) => self.nested(|this| match &**directive {
                Directive::If(choice) => this.if_directive(choice),
                Directive::For(each) => this.for_directive(each),
            }),
        };
        let parts = elements.map(part).collect::<Result<Vec<_>, _>>()?;
        concatenate(&parts).ok_or_else(|| self.wrong_type())
    }

    fn if_directive(&mut self, IfDirective { if_expr, else_expr, .. }: &IfDirective) -> Outcome {
        let branch = |this: &mut Self, is_true| match (is_true, else_expr) {
            (true, _) => this.template(if_expr.template.iter()),
            (false, Some(other)) => this.template(other.template.iter()),
            (false, None) => Ok("".into()),
        };
        match self.converted(&if_expr.cond_expr, Value::bool) {
            Ok(is_true) => branch(self, is_true),
            Err(condition) => {
                let both = |this: &mut Self| [true, false].map(|it| branch(this, it).unwrap_or_else(Value::Unknown));
                Err(either(&condition, &self.aside(both).0))
            }
        }
    }

    /// Over an unknown collection, the guesses are one element and none. The elements are placeholders.
    fn for_directive(&mut self, ForDirective { for_expr: each, .. }: &ForDirective) -> Outcome {
        let repeat = |this: &mut Self, pairs| {
            let mut parts = Vec::new();
            this.for_each(each.key_var.as_ref(), &each.value_var, pairs, |this| {
                this.nested(|this| this.template(each.template.iter())).map(|part| parts.push(part))
            })?;
            concatenate(&parts).ok_or_else(|| this.wrong_type())
        };
        match self.pairs(&each.collection_expr) {
            Ok(pairs) => repeat(self, pairs),
            Err(unknown) => {
                let pair = (unknown.clone().into(), unknown.clone().into());
                let once = self.aside(|this| repeat(this, vec![pair])).0.unwrap_or_else(Value::Unknown);
                Err(either(&unknown, &[once, "".into()]))
            }
        }
    }

    pub(super) fn for_expression(&mut self, each: &ForExpr) -> Outcome {
        let mut items = Vec::new();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        let pairs = self.pairs(&each.intro.collection_expr)?;
        self.for_each(each.intro.key_var.as_ref(), &each.intro.value_var, pairs, |this| {
            if each.cond.as_ref().map_or(Ok(true), |condition| this.converted(&condition.expr, Value::bool))? {
                let list = match &each.key_expr {
                    Some(key) => groups.entry(this.converted(key, Value::text)?).or_default(),
                    None => &mut items,
                };
                list.push(this.value(&each.value_expr));
            }
            Ok(())
        })?;
        if each.key_expr.is_none() {
            return Ok(items.into_iter().collect());
        }
        let member = |(key, mut values): (String, Vec<Value>)| match values.len() {
            _ if each.grouping => Ok((key, values.into_iter().collect())),
            1 => Ok((key, values.swap_remove(0))),
            _ => Err(Partial::error(self.place, "a `for` expression gives one key twice")),
        };
        groups.into_iter().map(member).collect()
    }

    /// Calls `body` with the variables of a `for` bound to each pair.
    fn for_each(
        &mut self,
        key: Option<&Decorated<Ident>>,
        value: &Decorated<Ident>,
        pairs: Vec<(Value, Value)>,
        mut body: impl FnMut(&mut Self) -> Result<(), Partial>,
    ) -> Result<(), Partial> {
        let outer = self.bound.len();
        pairs.into_iter().try_for_each(|pair| {
            self.bound.extend(key.map(|name| (name.as_str().to_owned(), pair.0)));
            self.bound.push((value.as_str().to_owned(), pair.1));
            // Even a round that computes nothing is charged for.
            let outcome = self.nested(|_| Ok(Value::Null)).and_then(|_| body(self));
            self.bound.truncate(outer);
            outcome
        })
    }

    fn pairs(&mut self, collection: &Expression) -> Result<Vec<(Value, Value)>, Partial> {
        Ok(match self.known(collection)? {
            Value::List(items, _) => {
                (0..).map_while(Number::of_count).map(Value::Number).zip(items.iter().cloned()).collect()
            }
            Value::Set(items) => items.iter().map(|item| (item.clone(), item.clone())).collect(),
            Value::Object(members, _) => members.iter().map(|(key, it)| (key.as_str().into(), it.clone())).collect(),
            _ => return Err(self.wrong_type()),
        })
    }
}
