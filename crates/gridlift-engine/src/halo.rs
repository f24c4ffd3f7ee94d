//! What each field's halo must be like: zeros, ghosts, and the margins that other ranks fill.

use std::ops::Range;

use gridlift_compiler::Symbols;
use gridlift_domain::fold;
use gridlift_kernel::Layout;
use gridlift_lang::ir::{FieldId, Time};
use gridlift_runtime::{Ghost, Ghosts};

pub(crate) struct Halo {
    /// Its width along each axis of the array, levels included.
    pub widths: Vec<usize>,
    /// The ghosts along each axis of the field.
    ghosts: Vec<Vec<Ghost>>,
    /// The sides that are read as zero, as in [`Ghosts::sides`].
    pub zero_sides: u64,
    /// Along each axis of the field, how much of the halo kernels count as entries, below and above.
    margins: Vec<[usize; 2]>,
    /// Whether other ranks have the rest of the field.
    is_part: bool,
}

impl Halo {
    /// For a field whose array has its `own` entries, and which kernels `reach` beyond those that are stored.
    pub(crate) fn new(
        symbols: &Symbols,
        field: FieldId,
        own: &[Range<i64>],
        reach: &[[usize; 2]],
        is_part: bool,
    ) -> Self {
        let declared = &symbols.equations[field];
        let level_axis = matches!(declared.time, Time::Saved { .. }).then_some(0);
        let (widths, ghosts) = (level_axis.into_iter().collect(), vec![Vec::new(); reach.len()]);
        let mut halo = Self { widths, ghosts, zero_sides: 0, margins: Vec::new(), is_part };
        for (position, (along, &[low, high])) in declared.axes.iter().zip(reach).enumerate() {
            let (held, own) = (&symbols.storage[field.0].extents[position], &own[position]);
            let margins = [own.start - held.start, held.end - own.end].map(|side| side as usize);
            halo.margins.push(margins);
            halo.widths.push((margins[0] + low).max(margins[1] + high));
            let sides = [held.start - low as i64..held.start, held.end..held.end + high as i64];
            for (side, at) in
                sides.into_iter().enumerate().flat_map(|(side, all)| all.map(move |at| (side, at)))
            {
                let rule = symbols.folding_rules(field, position)[side];
                match rule.and_then(|_| fold(along, symbols.lengths[along.axis.0], at)) {
                    Some((source, negated)) => halo.ghosts[position].push(Ghost {
                        at: at - held.start,
                        source: source - held.start,
                        negated,
                    }),
                    None => halo.zero_sides |= Ghosts::side(reach.len() - 1 - position, side == 1),
                }
            }
        }
        halo
    }

    /// Whether a run must hold the field's arrays exclusively, even if it only reads their entries.
    pub(crate) fn is_written(&self) -> bool {
        self.is_part || self.has_ghosts()
    }

    fn has_ghosts(&self) -> bool {
        self.ghosts.iter().any(|along| !along.is_empty())
    }

    /// Its ghosts in arrays with this `layout`, if it has any.
    pub(crate) fn ghosts(&self, layout: &Layout) -> Option<Ghosts> {
        self.has_ghosts().then(|| Ghosts::around(layout, &self.margins, self.ghosts.clone()))
    }

    /// The sides that have margins, as in [`Ghosts::sides`].
    pub(crate) fn margin_sides(&self) -> u64 {
        let sides = self.margins.iter().rev().enumerate().flat_map(|(back, sides)| {
            [false, true]
                .map(|is_high| if sides[usize::from(is_high)] > 0 { Ghosts::side(back, is_high) } else { 0 })
        });
        sides.fold(0, |all, side| all | side)
    }

    /// The address that kernels have for an array whose entry zero is at `origin`: where its margins start.
    pub(crate) fn corner(&self, layout: &Layout, origin: u64) -> u64 {
        let margins = self.margins.iter().rev().zip(layout.strides().iter().rev());
        origin
            - margins.map(|([low, _], stride)| low * stride * layout.element().bytes()).sum::<usize>() as u64
    }
}
