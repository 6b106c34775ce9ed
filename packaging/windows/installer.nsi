; A per-user installer, which needs no administrator rights.
; installer.py defines VERSION, BUNDLE, ICON and OUTPUT_PATH.
Target amd64-unicode
!include LogicLib.nsh
!include MUI2.nsh
!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\MoEStudio"
!define PROGRAM "$INSTDIR\MoE Studio.exe"
!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_FINISHPAGE_RUN "${PROGRAM}"

Name "MoE Studio"
OutFile "${OUTPUT_PATH}"
RequestExecutionLevel user
SetCompressor /SOLID lzma
; The directory is fixed, so the uninstaller cannot remove a directory that holds the user's files.
InstallDir "$LOCALAPPDATA\Programs\MoE Studio"

!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; Windows locks a running executable against writing and deletion.
!macro AbortIfRunning FILE
  ${If} ${FileExists} "${FILE}"
    ClearErrors
    FileOpen $0 "${FILE}" a
    ${If} ${Errors}
      MessageBox MB_ICONSTOP "Close MoE Studio, and try again." /SD IDOK
      Abort
    ${EndIf}
    FileClose $0
  ${EndIf}
!macroend

!macro RemoveProgram
  !insertmacro AbortIfRunning "${PROGRAM}"
  !insertmacro AbortIfRunning "$INSTDIR\moe-studio.exe"
  Delete "${PROGRAM}"
  Delete "$INSTDIR\moe-studio.exe"
  RMDir /r "$INSTDIR\_internal"
  RMDir /r "$INSTDIR\licences"
!macroend

!macro NotifyAssociationsChanged
  System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
!macroend

Section
  !insertmacro RemoveProgram
  SetOutPath "$INSTDIR"
  File /r "${BUNDLE}\*"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  SetOutPath "$DOCUMENTS" ; The shortcut's working directory, where the first file dialog opens.
  CreateShortcut "$SMPROGRAMS\MoE Studio.lnk" "${PROGRAM}"
  WriteRegStr HKCU "Software\Classes\.moe" "" "MoEStudio.Project"
  WriteRegStr HKCU "Software\Classes\MoEStudio.Project" "" "MoE Studio project"
  WriteRegStr HKCU "Software\Classes\MoEStudio.Project\DefaultIcon" "" "${PROGRAM},0"
  WriteRegStr HKCU "Software\Classes\MoEStudio.Project\shell\open\command" "" '"${PROGRAM}" "%1"'
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName "MoE Studio"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayIcon "${PROGRAM}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoModify 1
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoRepair 1
  !insertmacro NotifyAssociationsChanged
SectionEnd

Section Uninstall
  !insertmacro RemoveProgram
  Delete "$INSTDIR\uninstall.exe"
  RMDir "$INSTDIR"
  Delete "$SMPROGRAMS\MoE Studio.lnk"
  DeleteRegKey HKCU "Software\Classes\.moe"
  DeleteRegKey HKCU "Software\Classes\MoEStudio.Project"
  DeleteRegKey HKCU "${UNINSTALL_KEY}"
  !insertmacro NotifyAssociationsChanged
SectionEnd
