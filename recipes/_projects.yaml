# yaml-language-server: $schema=schema.json
# The torchvision and torchaudio that go with each PyTorch, for `extras`. The pins are those of Spack's packages.
format: 1
extends: _base
projects:
  torchvision:
    version: "{{ vars.torchvision[torch][0] if torch in vars.torchvision }}"
    source:
      kind: "{{ 'git' if vars.torchvision_by_tag else 'archive' }}"
      url: >-
        https://github.com/pytorch/vision{{ '.git' if vars.torchvision_by_tag
        else '/archive/v' ~ projects.torchvision.version ~ '.tar.gz' }}
      tag: "{{ 'v' ~ projects.torchvision.version if vars.torchvision_by_tag }}"
      sha256: "{{ vars.torchvision[torch][1] if torch in vars.torchvision }}"
    env:
      # Otherwise the wheel links whichever video libraries the machine happens to have.
      TORCHVISION_USE_FFMPEG: 0
      TORCHVISION_USE_VIDEO_CODEC: 0
  torchaudio:
    version: "{{ vars.torchaudio[torch][0] if torch in vars.torchaudio }}"
    source:
      kind: git
      url: https://github.com/pytorch/audio.git
      tag: "v{{ projects.torchaudio.version }}"
      commit: "{{ vars.torchaudio[torch][1] if torch in vars.torchaudio }}"
    env:
      # SoX and FFmpeg are downloaded during the compile. Kaldi is a submodule that the compile changes with git.
      BUILD_SOX: 0
      USE_FFMPEG: 0
      BUILD_KALDI: "{{ 0 if torch is version('<2.1') }}"
      # Before 2.6, this decoder does not compile with CUDA 12.5 or later (pytorch/audio#3811).
      BUILD_CUDA_CTC_DECODER: "{{ 0 if torch is version('<2.6') and cuda.version is version('>=12.5') }}"
vars:
  torchvision_by_tag: "{{ 1 if torch in vars.torchvision and not vars.torchvision[torch][1] }}"
  # By PyTorch: the release, and the SHA-256 of its archive. Without one, the build looks up the tag.
  torchvision:
    1.9.0: [0.10.0, 82bb2c2b03d8a65f4ea74bb0ee5566b0876a1992aceefb1e11475c7b5d2e857b]
    1.9.1: [0.10.1, 4d595cf0214c8adc817f8e3cd0043a027b52b481e05d67b04f4947fcb43d4277]
    1.10.0: [0.11.1, 32a06ccf755e4d75006ce03701f207652747a63dbfdf65f0f20a1b6f93a2e834]
    1.10.1: [0.11.2, 55689c57c29f82438a133d0af3315991037be59c8e02471bdcaa31731154a714]
    1.10.2: [0.11.3, b4c51d27589783e6e6941ecaa67b55f6f41633874ec37f80b64a0c92c3196e0c]
    1.11.0: [0.12.0, 99e6d3d304184895ff4f6152e2d2ec1cbec89b3e057d9c940ae0125546b04e91]
    1.12.0: [0.13.0, 2fe9139150800820d02c867a0b64b7c7fbc964d48d76fae235d6ef9215eabcf4]
    1.12.1: [0.13.1, c32fab734e62c7744dadeb82f7510ff58cc3bca1189d17b16aa99b08afc42249]
    1.13.0: [0.14.0, be1621c85c56eb40537cb74e6ec5d8e58ed8b69f8374a58bcb6ec413cb540c8b]
    1.13.1: [0.14.1, ced67e1cf1f97e168cdf271851a4d0b6d382ab7936e7bcbb39aaa87239c324b6]
    2.0.0: [0.15.1, 689d23d4ebb0c7e54e8651c89b17155b64341c14ae4444a04ca7dc6f2b6a0a43]
    2.0.1: [0.15.2, 1efcb80e0a6e42c54f07ee16167839b4d302aeeecc12839cc47c74b06a2c20d4]
    2.1.0: [0.16.0, 79b30b082237e3ead21e74587cedf4a4d832f977cf7dfeccfb65f67988b12ceb]
    2.1.1: [0.16.1, d31fe52e4540750c8d372b0f38f1bfa81d8261193f2c2c06577332831d203c50]
    2.1.2: [0.16.2, 8c1f2951e98d8ada6e5a468f179af4be9f56d2ebc3ab057af873da61669806d7]
    2.2.0: [0.17.0, 55e395d5c7d9bf7658c82ac633cac2224aa168e1bfe8bb5b2b2a296c792a3500]
    2.2.1: [0.17.1, a01c7bce4098c41b62cd3a08d87569113e25d12994b1370f0fd5f531952b6cef]
    2.2.2: [0.17.2, 0f9304acd77aafb7cfaf3fd5e318b2986ecc73547394b971d710eacd59f3e78e]
    2.3.0: [0.18.0, 3e61cbac33986a862a59cd733fd65da8b2c2a6160a66556cfa0e850f62fd43c7]
    2.3.1: [0.18.1, 347d472a9ceecc44e0bee1eda140d63cfaffc74a54ec07d4b98da7698ce75516]
    2.4.0: [0.19.0, 4c499d0a412b5a21d55ac3c0a37e80ecd7e1f002f2a7b6b3b38a2de2544acbb6]
    2.4.1: [0.19.1, 083e75c467285595ec3eb3c7aa8493c19e53d7eb42f13046fb56a07c8897e5a8]
    2.5.0: [0.20.0, b59d9896c5c957c6db0018754bbd17d079c5102b82b9be0b438553b40a7b6029]
    2.5.1: [0.20.1, 7e08c7f56e2c89859310e53d898f72bccc4987cd83e08cfd6303513da15a9e71]
    2.6.0: [0.21.0, 0a4a967bbb7f9810f792cd0289a07fb98c8fb5d1303fae8b63e3a6b05d720058]
    2.7.0: [0.22.0, 83ed8855cdfb138aba6f116f8fd8da8b83463170dad67a70f60327915ed12014]
    2.7.1: [0.22.1, fa1b0a58e13c08329bcff8d52607b4e25944fd074c01dee1b501c8158fadcdec]
    2.8.0: [0.23.0, db5a91569e5eb4a3b02e9eaad6080335f5ae3824890a697f5618541999f04027]
    2.9.0: [0.24.0, f799cdd1d67a3edbcdc6af8fb416fe1b019b512fb426c0314302cd81518a0095]
    2.9.1: [0.24.1, 071da2078600bfec4886efab77358c9329abfedcf1488b05879b556cb9b84ba7]
    2.10.0: [0.25.0, a7ac1b3ab489d71f6e27edfad1e27616e4b8a9b1517e60fce4a950600d3510e8]
    2.11.0: [0.26.0, fb95b6b78b3801c4d4d6332f7a5a0b6c624588e1b39e0d6fa145227b0c749403]
    2.12.0: [0.27.0, 04c588d80e63903e1e4444db8a1c32dc56e4080ed48782555e1d00752d6edb17]
    2.12.1: [0.27.1, 705d5ab7d01af9ece3bfbb1486eed3c23a2f68414fcc9c9a88910fb3c018c3db]
    2.13.0: [0.28.0, ecc4451241c8eeadc0c88213bd65c7932c9622d1d0034254b938f25362283ee9]
    2.14.0: [0.29.0, 24be57d922927d8a2ac2e8f076f07c3447ddf8f1d25ddbb7b65578f36c9ab8e3]
    2.14.1: [0.29.1, ""]
    2.15.0: [0.29.2, ""]
    2.16.0: [0.29.2, ""]
  # By PyTorch: the release and its commit. 1.11 to 2.0 have none here, because from 0.11 torchaudio's setup.py
  # downloads libraries itself (pytorch/audio#2295).
  torchaudio:
    1.9.0: [0.9.0, 33b2469744955e2129c6367457dffe9bb4b05dea]
    1.9.1: [0.9.1, a85b2398722182dd87e76d9ffcbbbf7e227b83ce]
    1.10.0: [0.10.0, d2634d866603c1e2fc8e44cd6e9aea7ddd21fe29]
    1.10.1: [0.10.1, 4b64f80bef85bd951ea35048c461c8304e7fc4c4]
    1.10.2: [0.10.2, 6f539cf3edc4224b51798e962ca28519e5479ffb]
    2.1.0: [2.1.0, 6ea1133706801ec6e81bb29142da2e21a8583a0a]
    2.1.1: [2.1.1, db624844f5c95bb7618fe5a5f532bf9b68efeb45]
    2.1.2: [2.1.2, c4c1957d24b423200fd83591d46066135979a5a8]
    2.2.0: [2.2.0, 08901ade5d17d3e3cf6fc039cbd601cbd2853686]
    2.2.1: [2.2.1, 06ea59c97d56868e487490702d01b3cf59103b9c]
    2.2.2: [2.2.2, cefdb369247668e1dba74de503d4d996124b6b11]
    2.3.0: [2.3.0, 952ea7457bcc3ed0669e7741ff23015c426d6322]
    2.3.1: [2.3.1, 3edcf69e78a3c9a3077a11159861422440ec7d4a]
    2.4.0: [2.4.0, 69d40773dc4ed86643820c21a8a880e4d074a46e]
    2.4.1: [2.4.1, e8cbe17769796ce963fbc71b8990f1474774e6d2]
    2.5.0: [2.5.0, 56bc006d56a0d4960de6a1e0b6340cba4eda05cd]
    2.5.1: [2.5.1, 1661daf10599ca8889f092ec37814fabbe202bb0]
    2.6.0: [2.6.0, d8831425203385077a03c1d92cfbbe3bf2106008]
    2.7.0: [2.7.0, 654fee8fd17784271be1637eac1293fd834b4e9a]
    2.7.1: [2.7.1, 95c61b4168fc5133be8dd8c1337d929d066ae6cf]
    2.8.0: [2.8.0, 6e1c7fe9ff6d82b8665d0a46d859d3357d2ebaaa]
    2.9.0: [2.9.0, eaa9e4e4dd413dca1084116581dc84fad403db3b]
    2.9.1: [2.9.1, a224ab24a7f4797f6707051257265e223e12576f]
    2.10.0: [2.10.0, 27b7ebdebd2d2e4d34a2f5c05b0fb26efbd1da63]
    # 2.11.0 also serves every later PyTorch.
    2.11.0: &torchaudio-2-11 [2.11.0, 34c52a67e8941bbd8e6adaca0eb0b9eabec11d78]
    2.12.0: *torchaudio-2-11
    2.12.1: *torchaudio-2-11
    2.13.0: *torchaudio-2-11
    2.14.0: *torchaudio-2-11
    2.14.1: *torchaudio-2-11
    2.15.0: *torchaudio-2-11
    2.16.0: *torchaudio-2-11
