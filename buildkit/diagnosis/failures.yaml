# How tools report an error, whatever the error is. failures.py finds the first real one with this.
#
# Each kind has regular expressions for one line, without its prefix and indentation, and the next step for
# an error of that kind that no rule knows. The first kind that matches a line names it.
#   rank 1   a real error
#   rank 2   perhaps one; it counts when the text has none of rank 1
#   rank 3   only tells that something failed; it counts when the text has nothing better

# Only lines with one of these are looked at. Up to 64 are searched for at once, at the speed of memory.
clues: [
  'error:', 'error :', 'error  ', 'error C', 'error D', 'error LNK', 'error MSB', 'error U', 'error #',
  'error while', ' symbols: ', 'error detected', 'error generated', 'errors ', 'format error', 'Bus error', 'Error:',
  'CMake Error', 'Error response', "Error\n", 'ERROR', 'Exception:', "Exception\n", 'SystemExit',
  'KeyboardInterrupt', 'Traceback', 'fatal', 'Fatal', 'FATAL', 'FAILED:', 'build stopped', 'failed with',
  'link failed', 'failed to solve', 'Failed to', 'ndefined ', 'cannot find', 'cannot open', 'cannot execute',
  'multiple definition', 'duplicate symbol', 'relocation ', 'recognized', 'not found', '***', 'Killed',
  'core dumped', 'Segmentation fault', 'Illegal instruction', 'Aborted', 'terminate called',
  'compilation terminated', 'non-zero', 'exit code', 'Permission denied', 'E: ', 'curl: (', '× ', 'Fehler:',
  ': erreur', '错误', 'エラー:', 'ошибка:']

# Lines that look like errors, and stop nothing.
harmless:
  - '(?:^|[ :])(?:\w*[Ww]arning|WARNING|WARN|note|remark)(?: ?#?[A-Z]*\d+(?:-D)?)? ?:'
  - '^(?:-- (?!Configuring incomplete)|[-+](?!\+)\s*\w*\(|\+ |[$#] |//|raise |except |return |print\(|warn|if |assert |[IW]\d{4} )'
  - '\(ignored\)$|dlerror:|Exception ignored|dependency resolver does not|which is incompatible\.$'
  - '^fatal: (?:[Nn]ot a git repository|No names found|no tag exactly|No tags can|ambiguous argument|bad revision)'
  - '^\w+:(?:BOOL|STRING|INTERNAL|FILEPATH|PATH)=|^ERROR: ld\.so: object|^(?:INFO|STAGE):'

# A text in which nothing else was found has failed if one of its last lines reads like this.
last_words:
  - '^(?:[\w./+-]{1,80}: )?(?:Failed to|Could not (?!collect)|Unable to|Cannot )'
  - '\b(?:has failed|failed\.?$|failed with|[Ff]ailed:|FAILED\b|[Bb]uild failed|exited with (?:code|status) [1-9])'
  - '\brequires \w+ v?\d[\d.]* (?:and|or) '
  - '^(?:free|malloc|realloc|munmap_chunk)\(\): |^double free|^corrupted |^\w+(?:Error|Exception)$'

# CMake prints this when it got past whatever came before.
recovered: '-- Configuring done'

kinds:
  stopped:
    rank: 3
    lines:
      - '^FAILED: '
      - '^ninja: (?:build stopped|error: rebuilding)'
      - '^\S*make(?:\.exe)?(?:\[\d+\])?: \*\*\* (?:\[|Waiting)|recipe for target .* failed$'
      - '^CMake Error at \S+\.(?:o|obj)(?:\.\w+)?\.cmake'
      - '^-- Configuring incomplete|^CMake Generate step failed'
      - '^(?:subprocess\.)?CalledProcessError|returned (?:a )?non-zero (?:exit status|code)|did not complete successfully'
      - '^RuntimeError: Error (?:compiling objects|building extension)'
      - '^error: (?:subprocess-exited-with-error|metadata-generation-failed|legacy-install-failure|failed-wheel|command .* failed)'
      - '^(?:ERROR: )?(?:Command errored out|Failed building|Could not build wheels|(?:ERROR: )?Failed to build|failed to (?:solve|build))'
      - '^Command .* failed with (?:error|exit) code|Process completed with exit code [1-9]'
      - 'ld returned \d+ exit status|linker command failed with exit|error (?:LNK1120|MSB(?:8066|6006|3073)|U1077)\b'
      - '^\d+ (?:catastrophic )?errors? (?:detected|generated)|^compilation terminated'
      - '^Failed to run ''bash |^× .* did not run successfully'
      - '^\S*(?:ProcessRaisedException|ChildFailedError): *$'
      - '^Traceback \(most recent call last\)'
    next: |
      This line only says that something failed; the error itself is not in this text. With parallel jobs it can
      be far above the end. Save all of the output (2>&1, and -v for pip), and explain that.

  crash:
    rank: 1
    lines:
      - '(?:^|\d+ |: )(?:Segmentation fault|Illegal instruction|Bus error|Aborted|Killed)(?:: \d+)?(?:$|\s+\(core dumped\)|\s{3,}\S)'
      - '\(core dumped\)|^qemu: uncaught target signal|^terminate called|^Fatal Python error: |^Windows fatal exception: |^\*\*\* .* \*\*\*: '
    next: |
      A process died with no message of its own. For Python, run it again with `-X faulthandler` to see where.

  cmake:
    rank: 1
    lines: ['^CMake Error\b']
    block: indented
    next: |
      CMake stopped here. Put right what it says, delete build/CMakeCache.txt and configure again. What its trial
      compiles printed is in build/CMakeFiles, in CMakeConfigureLog.yaml or CMakeError.log.

  linker:
    rank: 1
    lines:
      - 'undefined reference\b|multiple definition of |relocation truncated to fit|^Undefined symbols for architecture|^duplicate symbol'
      - '(?:^|[/-])ld(?:\.\w+)?(?:\.exe)?: (?:(?:fatal )?error:|cannot |final link failed|library not found|.*(?:not recognized|unrecognized|can not be used))'
      - ': (?:error adding|could not read) symbols: '
      - '^collect2(?:\.exe)?: |error LNK\d{4}|^nvlink (?:error|fatal) *:'
    next: |
      The link failed. A missing name usually means a library that is absent, of another version, or built with
      another compiler or C++ ABI, as when conda's libraries mix with the system's. See which one configure chose.

  nvcc:
    rank: 1
    lines:
      - '\(\d+\)(?: \(col\. \d+\))?: (?:catastrophic |internal )?[Ee]rror(?: #\d+(?:-D)?)?:'
      - 'error: (?:identifier|namespace|class) "'
      - '^(?:nvcc|ptxas|fatbinary|cicc|cudafe\+\+)(?:\.exe)?\b.{0,200}\b(?:error|fatal) *:'
    next: &compile |
      This is the compiler's first error. Released source rarely fails with the tools of its own time, so compare
      the versions of the compiler and CUDA with those that this PyTorch supports. If this folder has built
      another commit or with other settings, delete its build folder.

  compiler:
    rank: 1
    lines:
      - ':\d+(?::\d+)?: (?:fatal error|internal compiler error|[Ee]rror):(?: |$)'
      - ':\d+:\d+: (?:schwerwiegender )?(?:Fehler|erreur(?: fatale)? ?|(?:致命)?错误|エラー|(?:фатальная )?ошибка)[:：]'
      - '\berror [CD]\d{4}\b|\berror MSB\d{4}|\(\d+(?:,\d+)?\) ?: (?:fatal )?error ?:'
      - '(?:^|[/-])(?:cc|gcc|[cg]\+\+|cc1\w*|clang(?:\+\+|-cl)?|as|lto1)(?:-[\d.]+)?(?:\.exe)?: (?:fatal error|internal compiler error|[Ee]rror): '
      - '^<(?:command[- ]line|built-in)>.{0,12}: (?:fatal )?error: |^LLVM ERROR: '
    next: *compile

  build-tool:
    rank: 1
    lines:
      - '^ninja(?:\.exe)?: (?:error|fatal): '
      - '^\S*make(?:\.exe)?(?:\[\d+\])?: \*\*\* \w|: \*\*\* .*\.  Stop\.$|^NMAKE : fatal error'
    next: |
      The build tool could not start a step. A file that it misses usually means that configure failed or found a
      library that has since moved: delete build/CMakeCache.txt, and configure again.

  loader:
    rank: 1
    lines:
      - 'error while loading shared libraries: |symbol lookup error: |: version .\w+[\w.]*. not found|cannot execute binary file'
      - '[Ee]xec format error$'
    next: |
      The program could not be loaded. `ldd -r`, run on the file that the line names, lists what it lacks. A
      format error means that it is for another kind of CPU, which a container can run only with qemu installed.

  download:
    rank: 1
    lines:
      - '^(?:fatal: |curl: \(\d+\) |E: (?:Unable|Failed|Package|Could|The rep|Sub-process|Unmet))'
    next: git, apt or a download failed. Check the address or name in the line, and the network and proxy settings.

  python:
    rank: 1
    lines:
      - '^(?:E\s+)?(?:[a-zA-Z_][\w.]*\.)?(?:[A-Z]\w*(?:Error|Exception)|Exception|SystemExit|KeyboardInterrupt)(?::(?!:)|$)'
    block: continued
    next: |
      Python raised this. If it names a module or a version, install that in the same environment. To check the
      PyTorch itself, run:
        torch-buildkit verify

  pip:
    rank: 1
    lines:
      - '^ERROR: (?:Could not (?:find|install|open)|No matching|Cannot (?:install|uninstall)|Package |Invalid |THESE PACKAGES|Wheel |HTTP error|\S+\.whl )'
      - '^error: externally-managed-environment|^× No solution found'
    next: pip failed. Run it again with -v, in a virtual environment with a current pip.

  other:
    rank: 2
    lines:
      - '(?:command not found|: not found|: Permission denied)$|is not recognized as an internal or external command'
      - '^(?:[\w./+-]{1,80}: )?(?:fatal error|[Ee]rror|ERROR|FATAL(?: ERROR)?|Fatal(?: error)?) ?:(?!:)|^\[?(?:ERROR|FATAL)[\] ]|^==> ERROR'
      - '^Error response from daemon|^docker: Error'
    next: This is the first line that reads as an error. If it is not the cause, explain the whole of the output.
