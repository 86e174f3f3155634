//! `tuplewise completions`.

use clap_complete::Shell;

use crate::failure::Result;
use crate::output::print_lines;

pub const EXAMPLES: &str = "\
Examples:
  tuplewise completions bash > ~/.local/share/bash-completion/completions/tuplewise
  tuplewise completions zsh > ~/.zfunc/_tuplewise
  tuplewise completions fish > ~/.config/fish/completions/tuplewise.fish";

pub fn run(shell: Shell, mut command: clap::Command) -> Result<()> {
    // By way of memory, as the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "tuplewise", &mut script);
    print_lines([String::from_utf8_lossy(&script).into_owned()])
}
